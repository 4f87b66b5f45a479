#include "passes/fuse/layer_parts.h"

#include "base/dtype.h"
#include "ir/build.h"

namespace ingot {
namespace {

Fused as_fused(const Node& node) {
  if (const auto* fused = node.as<Fused>()) return *fused;
  const DType type = node.output().dtype();
  return {node.op, static_cast<int>(node.inputs.size()),
          Region({{{.op = ScalarOp::accumulator, .type = arithmetic_type(type)}}}, type)};
}

}  // namespace

LayerParts::LayerParts(const Node& node, const Values& inputs)
    : op(as_fused(node)),
      matrix(inputs[0]),
      weights(inputs[1]),
      parameters(inputs.begin() + 2, inputs.begin() + op.anchor_inputs),
      prologue_inputs(inputs.begin() + op.anchor_inputs, inputs.begin() + op.first_epilogue_input()),
      epilogue_inputs(inputs.begin() + op.first_epilogue_input(), inputs.end()) {}

int LayerParts::splice_epilogue(RegionBuilder& builder, const Replacer& replace) const {
  std::vector<int> renamed;
  for (Instruction at : op.epilogue.program.code) {
    for (int& argument : at.args) argument = renamed[argument];
    if (const std::optional<int> replacement = replace(static_cast<int>(renamed.size()))) {
      renamed.push_back(*replacement);
    } else {
      renamed.push_back(at.op == ScalarOp::load ? builder.load(epilogue_inputs[at.input]) : builder.add(at));
    }
  }
  return renamed.back();
}

void LayerParts::append_columns(const LayerParts& other) {
  weights = concat({weights, other.weights}, parameters.empty() ? 1 : 0);
  for (size_t i = 0; i < parameters.size(); ++i)
    parameters[i] = concat({parameters[i], other.parameters[i]}, 0);
}

Values LayerParts::emit(const RegionBuilder::Built& epilogue, const std::vector<Store>& stores) const {
  const auto fused = std::make_shared<Fused>(op);
  fused->epilogue = Region(epilogue.program, stores);
  for (size_t i = 0; i < stores.size(); ++i) fused->epilogue.stores[i].value = epilogue.results[i];
  if (op.part_columns > 0) fused->epilogue.reduced_axes = {1};
  Values inputs{matrix, weights};
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  inputs.insert(inputs.end(), prologue_inputs.begin(), prologue_inputs.end());
  inputs.insert(inputs.end(), epilogue.inputs.begin(), epilogue.inputs.end());
  return matrix.graph().add(fused, inputs);
}

}  // namespace ingot
