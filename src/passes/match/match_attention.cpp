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
  const bool has_several_heads = x.dim(1).is_constant() && x.dim(1).value() > 1;
  if (has_several_heads && !varies_along(x, 1)) return slice(x, 1, 0, 1);
  if (producer<Reshape>(x) == nullptr || producer<Broadcast>(x.node->inputs[0]) == nullptr) return {};
  const Value repeated = x.node->inputs[0];
  const Value single = repeated.node->inputs[0];
  if (single.rank() != 5 || single.shape() != Dims{x.dim(0), repeated.dim(1), 1, x.dim(2), x.dim(3)})
    return {};
  return repeated.dim(1) * repeated.dim(2) == x.dim(1) ? squeeze(single, 2) : Value();
}

// The 16-bit tensor that `x` holds in f32, or else `x`.
Value before_widening(Value x) {
  const ViewChain chain(x);
  const Value source = skip_conversions(chain.root);
  const bool is_widened = source != chain.root && source == chain.root.node->inputs[0] &&
                          x.dtype() == DType::f32 && size_of(source.dtype()) == 2;
  return is_widened ? apply_views(chain, source) : x;
}

// Models of 16 bits widen one product or the other, since their scores might overflow. Attention keeps its
// scores in f32 anyway, so it takes the narrow operands if all have them.
Values in_one_type(Values operands) {
  const auto agree = [](const Values& all) {
    return std::ranges::all_of(all, [&](Value x) { return x.dtype() == all[0].dtype(); });
  };
  if (agree(operands)) return operands;
  Values narrow;
  for (Value& x : operands) {
    narrow.push_back(before_widening(x));
    x = cast(x, DType::f32);
  }
  return agree(narrow) ? narrow : operands;
}

bool fits_attention(DType type) { return is_float(type) && type != DType::f64; }

Value match_at(Value weights, Value values) {
  if (!fits_attention(values.dtype())) return {};
  Value probabilities = skip_regrouping(weights);
  const Value guarded = match_nan_guard(probabilities);
  if (guarded) probabilities = skip_regrouping(guarded);
  const auto* normalise = producer<Softmax>(probabilities);
  if (normalise == nullptr || normalise->axis != probabilities.rank() - 1) return {};
  std::optional<Scores> scores = match_scores(probabilities.node->inputs[0]);
  if (!scores || !fits_attention(scores->product->inputs[0].dtype())) return {};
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
  inputs = in_one_type(inputs);

  Values extras;
  for (const Value extra : scores->extras) extras.push_back(with_heads(extra, leading));
  Attention op(scores->scale, guarded ? Attention::ZeroRows::all_undefined : Attention::ZeroRows::none);
  op.scores = scores->program;
  const Value bias = scores->bias ? with_heads(scores->bias, leading) : Value();
  inherit_origins(*scores->product);
  inherit_origins(*probabilities.node);
  Dims shape = weights.shape();
  shape.back() = values.dim(-1);
  const Value attended = attend(std::move(op), inputs[0], inputs[1], inputs[2], extras, bias);
  return cast(reshape(attended, shape), values.dtype());
}

// Networks with channels first multiply the values by the transposed weights.
Value match_transposed(Value values, Value weights) {
  weights = skip_regrouping(weights);
  if (producer<Transpose>(weights) == nullptr) return {};
  Dims shape = values.shape();
  shape[shape.size() - 2] = weights.dim(-1);
  const Value attended = match_at(reshape(move_axis(weights, -1, -2), shape), move_axis(values, -1, -2));
  return attended ? move_axis(attended, -1, -2) : Value();
}

}  // namespace

void match_attention(Graph& graph) {
  rewrite(graph, [](const Node& node, const Values& inputs) -> Values {
    if (node.as<MatMul>() == nullptr) return {};
    Value attention = match_at(inputs[0], inputs[1]);
    if (!attention) attention = match_transposed(inputs[0], inputs[1]);
    return attention ? Values{attention} : Values{};
  });
}

}  // namespace ingot
