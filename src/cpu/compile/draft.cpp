#include "cpu/compile/draft.h"

#include <bit>
#include <cmath>

namespace ingot::cpu {

Indices Draft::operands() const {
  Indices all(code.arguments.begin(), code.arguments.begin() + code.argument_count);
  for (const GatherIndex& index : indices) all.push_back(index.value);
  all.insert(all.end(), link_arguments.begin(), link_arguments.end());
  return all;
}

bool Draft::computes(Operation operation, Lane lane) const {
  return code.action == Action::compute && code.lane == lane && code.operation == operation;
}

bool Draft::is_number() const { return code.action == Action::literal && !std::isnan(number()); }

float Draft::number() const { return std::bit_cast<float>(static_cast<std::uint32_t>(code.bits)); }

std::vector<int> count_readers(const std::vector<Draft>& drafts, const Indices& live) {
  std::vector<int> readers(drafts.size(), 0);
  for (const int i : live) {
    for (const int operand : drafts[i].operands()) ++readers[operand];
  }
  return readers;
}

}  // namespace ingot::cpu
