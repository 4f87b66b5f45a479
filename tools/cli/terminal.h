// What the user sees while waiting, and how figures are written.
#pragma once

#include <string>
#include <vector>

#include "cli/arguments.h"
#include "ingot/engine.h"

namespace ingot::cli {

// One line on stderr that is written over, if that is a terminal.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void show(const std::string& line);

 private:
  std::string shown_;
};

// While one lives, a build with its options shows progress on a terminal, and Ctrl-C cancels it.
class BuildMonitor {
 public:
  explicit BuildMonitor(const Arguments& arguments);
  BuildMonitor(const BuildMonitor&) = delete;
  BuildMonitor& operator=(const BuildMonitor&) = delete;
  ~BuildMonitor();

  const Options& options() const { return options_; }

 private:
  Options options_;
  ProgressLine progress_;
};

// Loads an engine, or a model through the cache.
Engine load_engine(const std::string& file, const Arguments& arguments);

// Says so if the engine runs in FP32 only because no precision was chosen, on a GPU where FP16 is faster.
void hint_at_precision(const EngineInfo& info);

// "412 us", "23.1 ms", "1.80 s"
std::string format_seconds(double seconds);

// Aligns the columns: to the right for each 'r' in `alignment`, and otherwise to the left. Cells may hold
// any bytes.
void print_table(std::string_view alignment, std::vector<std::vector<std::string>> rows);

// "conv1, relu1 and 3 more"
std::string first_few(const std::vector<std::string>& names);

}  // namespace ingot::cli
