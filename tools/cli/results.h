// What `ingot run` shows of a run's outputs.
#pragma once

#include <optional>

#include "cli/arguments.h"
#include "files/elements.h"

namespace ingot::cli {

struct RankedClass {
  int index;
  double probability;
  std::string label;  // Empty without --labels.
};

// Of one picture, or of a whole run.
struct Result {
  std::string file;
  std::optional<Placement> placement;
  NamedTensors outputs;
  std::vector<std::vector<RankedClass>> best;  // For each row of the first output, with --top or --labels.
};

class ResultPrinter {
 public:
  explicit ResultPrinter(const Arguments& arguments);
  void print(Result result) const;

 private:
  std::vector<std::string> labels_;
  int top_;
  bool is_json_;
};

}  // namespace ingot::cli
