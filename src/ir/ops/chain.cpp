#include "ir/ops/chain.h"

#include "ir/ops/products.h"

namespace ingot {

std::string Chain::attributes() const {
  return fmt::format("kept_step={} {} {} into {} {}", kept_step, first.name(), first.attributes(),
                     second.name(), second.attributes());
}

Type Chain::middle_type(const Values& inputs) const {
  return first.infer(Values(inputs.begin(), inputs.begin() + second_weights()))[0];
}

std::vector<Type> Chain::infer(const Values& inputs) const {
  Type middle = middle_type(inputs);
  std::vector<Type> types{{second.epilogue.dtype(), middle.shape}};
  const bool convolves = dynamic_cast<const Conv*>(second.anchor.get()) != nullptr;
  types[0].shape[1] = inputs[second_weights()].dim(convolves ? 0 : 1);
  if (kept_step == 0) return types;
  for (size_t axis = 2; axis < middle.shape.size(); ++axis)
    middle.shape[axis] = ceil_div(middle.shape[axis], kept_step);
  types.push_back(std::move(middle));
  return types;
}

Arrays Chain::evaluate(const Evaluation& evaluation) const {
  const Arrays& inputs = evaluation.inputs;
  // A layer takes its result's type from a node.
  Node layer = evaluation.node;
  layer.types = {middle_type(evaluation.node.inputs)};
  Array middle = first.evaluate(
      {layer, Arrays(inputs.begin(), inputs.begin() + second_weights()), evaluation.symbols})[0];

  Arrays operands{middle};
  operands.insert(operands.end(), inputs.begin() + second_weights(), inputs.end());
  layer.types = {evaluation.node.types[0]};
  Arrays results = second.evaluate({layer, operands, evaluation.symbols});
  if (kept_step == 0) return results;
  for (int axis = 2; axis < middle.rank(); ++axis)
    middle = middle.sliced(axis, 0, evaluation.output_shape(1)[axis], kept_step);
  results.push_back(middle);
  return results;
}

Role Chain::role(const Node& /*node*/, int operand) const {
  if (operand == 0) return Role::matrix;
  return operand == 1 || operand == second_weights() ? Role::filter : Role::element;
}

}  // namespace ingot
