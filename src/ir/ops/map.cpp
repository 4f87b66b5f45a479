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

std::string Fused::attributes() const {
  const std::string own = anchor->attributes();
  return fmt::format("{}{}then {}{}", own, own.empty() ? "" : " ", to_string(epilogue),
                     rounds_operands ? " rounds_operands" : "");
}

std::vector<Type> Fused::infer(const Values& inputs) const {
  const Dims shape = anchor->infer(Values(inputs.begin(), inputs.begin() + anchor_inputs))[0].shape;
  return epilogue.result_types(shape, std::span(inputs).subspan(anchor_inputs));
}

Arrays Fused::evaluate(const Evaluation& evaluation) const {
  Arrays widened;
  for (int i = 0; i < anchor_inputs; ++i) {
    widened.push_back(evaluation.inputs[i].converted(arithmetic_type(evaluation.inputs[i].dtype)));
  }
  const Array sums = anchor->evaluate({evaluation.node, widened, evaluation.symbols})[0];
  return evaluate_region(epilogue, sums.shape, std::span(evaluation.inputs).subspan(anchor_inputs),
                         evaluation, &sums);
}

Traits Fused::traits() const { return {.order = anchor->traits().order, .is_product = true}; }

Role Fused::role(const Node& node, int operand) const {
  return operand < anchor_inputs ? anchor->role(node, operand) : Role::element;
}

std::shared_ptr<const Op> Fused::with_region(const Region& region) const {
  auto fused = std::make_shared<Fused>(*this);
  fused->epilogue = region;
  return fused;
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
