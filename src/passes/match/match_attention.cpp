#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/attention.h"
#include "ir/ops/composites.h"
#include "passes/match/match_scores.h"
#include "passes/match/patterns.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// The p of where(p is NaN, 0, p), however it is spelled.
Value match_nan_guard(Value value) {
  const std::optional<Values> choice = match(value, ScalarOp::select);
  if (!choice) return {};
  const std::optional<Values> negated = match((*choice)[0], ScalarOp::bit_not);
  const Value kept = (*choice)[negated ? 2 : 1];
  const bool is_guard =
      match(negated ? (*negated)[0] : (*choice)[0], ScalarOp::equal) == Values{kept, kept} &&
      uniform_value((*choice)[negated ? 1 : 2]) == 0;
  return is_guard ? kept : Value();
}

// Moves factors of an operand, even from behind views, into `scale`.
Value strip_factors(Value value, double& scale) {
  constexpr int kMostFactors = 8;
  for (int i = 0; i < kMostFactors; ++i) {
    const ViewChain chain(value);
    const std::optional<Scaled> scaled = match_scaled(chain.root);
    if (!scaled) break;
    scale *= scaled->factor;
    value = apply_views(chain, scaled->value);
  }
  return value;
}

// [batch..., rows, columns] as [batch, heads, rows, columns].
Value with_heads(Value x, const Dims& batch_and_heads) {
  return reshape(x, {batch_and_heads[0], batch_and_heads[1], x.dim(-2), x.dim(-1)});
}

// The [batch, heads] that q had before it was flattened, if it was: merging them may cost a copy.
Dims batch_and_heads_of(Value q) {
  if (q.rank() == 2) return {1, 1};
  if (const Value source = skip_regrouping(q); q.rank() == 3 && source.rank() == 4) q = source;
  return {product(std::span(q.shape()).first(q.rank() - 3)), q.dim(-3)};
}

// The tensor of key heads, if `x` repeats each of them for a group of query heads.
Value before_head_repetition(Value x) {
  if (producer<Reshape>(x) == nullptr || producer<Broadcast>(x.node->inputs[0]) == nullptr) return {};
  const Value repeated = x.node->inputs[0];
  const Value single = repeated.node->inputs[0];
  if (single.rank() != 5 || single.shape() != Dims{x.dim(0), repeated.dim(1), 1, x.dim(2), x.dim(3)})
    return {};
  return repeated.dim(1) * repeated.dim(2) == x.dim(1) ? squeeze(single, 2) : Value();
}

Value match_at(Value weights, Value values) {
  if (!is_float(values.dtype()) || values.dtype() == DType::f64) return {};
  Value probabilities = skip_regrouping(weights);
  const Value guarded = match_nan_guard(probabilities);
  if (guarded) probabilities = skip_regrouping(guarded);
  const auto* normalise = producer<Softmax>(probabilities);
  if (normalise == nullptr || normalise->axis != probabilities.rank() - 1) return {};
  std::optional<Scores> scores = match_scores(probabilities.node->inputs[0]);
  if (!scores || scores->product->inputs[0].dtype() != values.dtype()) return {};
  // Two layers with a softmax between them are faster as layers.
  if (is_layer(*scores->product) || (values.rank() == 2 && values.is_constant())) return {};

  Value q = strip_factors(scores->product->inputs[0], scores->scale);
  Value k = move_axis(strip_factors(scores->product->inputs[1], scores->scale), -1, -2);
  if (!(scores->scale > 0) || std::isinf(scores->scale)) return {};
  const Dims leading = batch_and_heads_of(q);
  // A flattened k is usually transposed after the reshape, which the move above has just undone.
  Values inputs{with_heads(q, leading), with_heads(k, leading), with_heads(values, leading)};
  const Value shared_k = before_head_repetition(inputs[1]);
  const Value shared_v = before_head_repetition(inputs[2]);
  if (shared_k && shared_v && shared_k.dim(1) == shared_v.dim(1)) inputs = {inputs[0], shared_k, shared_v};

  Values extras;
  for (const Value extra : scores->extras) extras.push_back(with_heads(extra, leading));
  Attention op(scores->scale, guarded ? Attention::ZeroRows::all_undefined : Attention::ZeroRows::none);
  op.scores = scores->program;
  const Value bias = scores->bias ? with_heads(scores->bias, leading) : Value();
  inherit_origins(*scores->product);
  inherit_origins(*probabilities.node);
  Dims shape = weights.shape();
  shape.back() = values.dim(-1);
  return reshape(attend(std::move(op), inputs[0], inputs[1], inputs[2], extras, bias), shape);
}

}  // namespace

void match_attention(Graph& graph) {
  rewrite(graph, [](const Node& node, const Values& inputs) -> Values {
    const Value attention = node.as<MatMul>() != nullptr ? match_at(inputs[0], inputs[1]) : Value();
    return attention ? Values{attention} : Values{};
  });
}

}  // namespace ingot
