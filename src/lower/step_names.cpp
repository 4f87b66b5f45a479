#include "lower/step_names.h"

#include <algorithm>

namespace ingot {

std::vector<std::string_view> operations_of(const Program& program) {
  std::vector<std::string_view> names;
  for (const Instruction& instruction : program.code) {
    if (instruction.args.empty()) continue;
    const std::string_view name = instruction.op == ScalarOp::load ? "gather" : name_of(instruction.op);
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  return names;
}

}  // namespace ingot
