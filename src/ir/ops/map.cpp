#include "ir/ops/map.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/text.h"

namespace ingot {

std::string Map::attributes() const { return bracketed(shape) + " " + to_string(*region()); }

Arrays Map::evaluate(const Evaluation& evaluation) const {
  return evaluate_region(*this, ingot::evaluate(shape, evaluation.symbols), evaluation.inputs, evaluation);
}

Role Map::role(const Node& node, int operand) const {
  return node.inputs[operand].shape().size() > shape.size() ? Role::table : Role::element;
}

std::optional<OperandAxes> Map::independent_along(const Node& node, int axis) const {
  if (std::ranges::count(reduced_axes, axis) > 0) return std::nullopt;
  return OperandAxes(node.inputs.size(), axis);
}

std::shared_ptr<const Op> Map::with_region(const Region& region) const {
  return std::make_shared<Map>(shape, region);
}

std::span<const Value> region_inputs(const Node& node) {
  int first = static_cast<int>(node.inputs.size());
  while (first > 0 && is_read_by_program(node.role(first - 1))) --first;
  return std::span(node.inputs).subspan(first);
}

const Op& anchor_of(const Node& node) {
  const auto* fused = node.as<Fused>();
  return fused != nullptr ? *fused->anchor : *node.op;
}

}  // namespace ingot
