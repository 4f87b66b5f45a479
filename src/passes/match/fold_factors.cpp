// A batch norm, or any other constant factor for each of a layer's filters, moves into its weights. What is
// added after it is then the layer's bias, which its kernel starts from.
#include <algorithm>
#include <cmath>
#include <optional>
#include <unordered_map>

#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/ops/products.h"
#include "ir/ops/weight_codes.h"
#include "passes/match/linear_layer.h"
#include "passes/match/patterns.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// The axis of a layer's result that counts its filters. A matrix of weights has them as its columns too.
constexpr int kFilterAxis = 1;

// Scaled weights must keep their digits in f16.
bool are_moderate(Value factors) {
  constexpr double kFurthestFromOne = 64;
  return std::ranges::all_of(evaluate_constant(factors).reals(), [](double factor) {
    return std::abs(factor) >= 1 / kFurthestFromOne && std::abs(factor) <= kFurthestFromOne;
  });
}

// One operand of an operation, and the other as a constant for each filter.
struct WithConstant {
  Value value;
  Value constants;
};

std::optional<WithConstant> match_with_constant(Value value, ScalarOp op) {
  const std::optional<Values> operands = value.rank() > kFilterAxis ? match(value, op) : std::nullopt;
  for (int side = 0; operands && side < 2; ++side) {
    if (const Value constants = as_constant_by_filter((*operands)[1 - side]))
      return WithConstant{(*operands)[side], constants};
  }
  return std::nullopt;
}

// `vector` along one axis of a tensor of that rank.
Value along(Value vector, int axis, int rank) {
  Dims shape(rank, 1);
  shape[axis] = vector.dim(0);
  return reshape(vector, shape);
}

}  // namespace

void fold_factors(Graph& graph, const NodePredicate& keeps_f32) {
  const Uses uses(graph);
  std::unordered_map<const Node*, Value> layer_inputs;  // As rewritten.
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (node.constant || node.types.size() != 1 || node.output().dtype() != DType::f32) return {};
    if (is_layer(node)) layer_inputs[&node] = inputs[0];
    const std::optional<WithConstant> scaled = match_with_constant(node.output(), ScalarOp::mul);
    if (!scaled || uses.direct(scaled->value).size() != 1) return {};
    const std::optional<WithConstant> biased = match_with_constant(scaled->value, ScalarOp::add);
    const Node& layer = *(biased ? biased->value : scaled->value).node;
    if (!layer_inputs.contains(&layer) || uses.direct(layer.output()).size() != 1 || keeps_f32(layer))
      return {};
    const Value weights = layer.inputs[1];
    if (weights.dtype() != DType::f32 || product(weights.shape()) == 0 || !are_moderate(scaled->constants))
      return {};

    inherit_origins(layer);
    inherit_origins(*scaled->value.node);
    const Value factors = along(scaled->constants, *layer.op->filter_axis(layer), weights.rank());
    const Value sums =
        graph.add(layer.op, {layer_inputs.at(&layer), graph.emit(ScaleWeights(), {weights, factors})})[0];
    return {biased ? sums + along(biased->constants * scaled->constants, kFilterAxis, sums.rank()) : sums};
  });
}

}  // namespace ingot
