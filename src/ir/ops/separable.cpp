#include "ir/ops/separable.h"

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/ops/map.h"

namespace ingot {

std::string Separable::attributes() const {
  return fmt::format("{} between {}", to_string(window), to_string(between));
}

std::vector<Type> Separable::infer(const Values& inputs) const {
  Type type{inputs[image].dtype(), {inputs[image].dim(0), inputs[pointwise_filters].dim(0)}};
  for (int axis = 0; axis < window.rank(); ++axis)
    type.shape.push_back(window.output_size(axis, inputs[image].dim(2 + axis)));
  return {type};
}

Arrays Separable::evaluate(const Evaluation& evaluation) const {
  Graph graph;
  Values inputs;
  for (const Array& input : evaluation.inputs)
    inputs.push_back(graph.add_input({}, {input.dtype, to_dims(input.shape)}));
  Window fixed = window;
  fixed.pad_begin = to_dims(ingot::evaluate(window.pad_begin, evaluation.symbols));
  fixed.pad_end = to_dims(ingot::evaluate(window.pad_end, evaluation.symbols));
  const Value sums = conv(inputs[image], inputs[depthwise_filters], fixed, inputs[image].dim(1).value());

  Dims by_channel(sums.rank(), 1);
  by_channel[1] = sums.dim(1);
  Values operands(inputs.begin() + first_constant, inputs.end());
  for (Value& operand : operands) operand = broadcast_to(reshape(operand, by_channel), sums.shape());
  const Program program = between.program.with_accumulator_from(static_cast<int>(operands.size()));
  operands.push_back(sums);
  const Value middle = cast(graph.emit(Map(sums.shape(), program, between.dtype()), operands), sums.dtype());

  const Sizes ones(window.rank(), 1);
  const Dims zeros(window.rank(), 0);
  graph.add_output({}, conv(middle, inputs[pointwise_filters], {ones, ones, ones, zeros, zeros}));
  return ingot::evaluate(graph, evaluation.inputs);
}

Role Separable::role(const Node& /*node*/, int operand) const {
  if (operand == image) return Role::matrix;
  return operand < first_constant ? Role::filter : Role::exact;
}

}  // namespace ingot
