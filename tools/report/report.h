// What the page of `ingot inspect --html` shows. Times are in seconds, and rates by the second.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/arguments.h"
#include "cli/measure.h"
#include "ingot/info.h"

namespace ingot::cli {

// A box of the fused graph. They are listed in the order of a run, with a nested block after its control.
struct ReportNode {
  std::string kind;  // "input", "step", "control" or "output"
  // A step in a loop has the time and the work of all its calls.
  StepInfo step;
  std::int64_t calls = 0;
  std::string result;  // "f16[1, 64, 56, 56]"
  std::int64_t weight_bytes = 0;
  int depth = 0;                     // Within branches and loops.
  std::vector<std::size_t> sources;  // The nodes that wrote what it reads.
};

// A place in the arena, held from one node to another.
struct ReportBuffer {
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
  std::size_t first = 0;
  std::size_t last = 0;
  bool is_scratch = false;
};

struct Report {
  std::string file;
  std::string producer;
  std::string target;
  std::string device;  // Empty if it did not run.
  std::string precision;
  std::vector<std::string> notes;
  std::optional<Timing> run;
  std::string peak_method;
  std::vector<ReportNode> nodes;
  std::vector<ReportBuffer> buffers;
  MemoryNeed memory;
  std::vector<std::pair<std::string, std::string>> operators;  // Each of the model's nodes, and its operator.
};

// Times the model if it can run here.
Report make_report(const Arguments& arguments);

// One file that needs nothing else.
std::string to_html(const Report& report);

}  // namespace ingot::cli
