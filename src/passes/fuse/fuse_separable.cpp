#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/separable.h"
#include "passes/fuse/layer_parts.h"
#include "passes/fuse/optional_fusions.h"
#include "passes/match/linear_layer.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

const Conv* as_convolution_layer(const Node& node) {
  const Conv* conv = node.constant ? nullptr : anchor_as<Conv>(node);
  const bool is_plain = conv != nullptr && node.inputs[1].is_constant() && !conv->has_padded_filters &&
                        is_float(node.inputs[0].dtype());
  return is_plain ? conv : nullptr;
}

// Nothing if the depthwise layer's epilogue reads more than a constant for each channel.
Value join_separable(const LayerParts& depthwise, const Window& window, LayerParts pointwise) {
  if (!depthwise.op.epilogue.program.sizes_read().empty()) return {};
  Values inputs{depthwise.matrix, depthwise.weights, pointwise.weights};
  for (const Value operand : depthwise.epilogue_inputs) {
    const Value constants = as_constant_by_filter(operand);
    if (!constants || !is_float(constants.dtype()) || arithmetic_type(constants.dtype()) != DType::f32)
      return {};
    inputs.push_back(cast(constants, DType::f32));
  }
  pointwise.op.anchor = std::make_shared<Separable>(window, depthwise.op.epilogue);
  pointwise.op.anchor_inputs = static_cast<int>(inputs.size());
  inputs.insert(inputs.end(), pointwise.epilogue_inputs.begin(), pointwise.epilogue_inputs.end());
  return inputs[0].graph().emit(pointwise.op, inputs);
}

// With many filters, the kernel holds too many sums. With a small tensor between the two, they were fast
// apart.
bool is_bound_by_memory(Value between, Value result) {
  constexpr std::int64_t kMostFilters = 32;
  constexpr std::int64_t kLargeTensor = 8 << 20;
  return result.dim(1).value() <= kMostFilters && product(between.shape()).typical() >= kLargeTensor;
}

}  // namespace

void fuse_separable(Graph& graph, const FusionRules& rules) {
  const Uses uses(graph);
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    const Conv* pointwise = as_convolution_layer(node);
    if (pointwise == nullptr || !pointwise->window.is_pointwise() || pointwise->groups != 1) return {};
    const Node& first = *inputs[0].node;
    const Conv* depthwise = as_convolution_layer(first);
    if (depthwise == nullptr || uses.direct(node.inputs[0]).size() != 1) return {};
    const Value filters = first.inputs[1];
    if (filters.dim(0) != depthwise->groups || filters.dim(1) != 1 || filters.dtype() != inputs[0].dtype())
      return {};

    inherit_origins(first);
    const Value joined = join_separable({first, first.inputs}, depthwise->window, {node, inputs});
    if (!joined || !rules.has_kernel(*joined.node)) return {};
    const std::string kind = fmt::format("separable {} {} {}", first.inputs[0].type(),
                                         to_string(depthwise->window), joined.dim(1));
    return rules.accepts({kind, is_bound_by_memory(first.output(), joined), {&node, &first}}) ? Values{joined}
                                                                                              : Values{};
  });
}

}  // namespace ingot
