#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/composites.h"
#include "passes/passes.h"
#include "passes/patterns.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// A mask that replaces a score by this, or less, hides the key as adding it would.
constexpr double kHidingScore = -1e4;
constexpr double kVastBias = -1e20;

// What a softmax's input is made of: scale * product + bias.
struct Scores {
  const Node* product = nullptr;
  double scale = 1;
  Values biases;
};

// Looks behind conversions, and behind reshapes that regroup the batch axes.
Value skip_neutral(Value value) {
  for (;;) {
    value = skip_conversions(value);
    if (producer<Reshape>(value) == nullptr) return value;
    const Value source = value.node->inputs[0];
    if (source.rank() < 2 || source.dim(-1) != value.dim(-1) || source.dim(-2) != value.dim(-2)) return value;
    value = source;
  }
}

std::optional<Scores> match_scores(Value value, int depth = 0) {
  constexpr int kDeepest = 6;
  value = skip_neutral(value);
  if (producer<MatMul>(value) != nullptr) return Scores{value.node};
  if (depth == kDeepest) return std::nullopt;

  if (const std::optional<Scaled> scaled = match_scaled(value)) {
    std::optional<Scores> scores = match_scores(scaled->value, depth + 1);
    if (!scores) return std::nullopt;
    scores->scale *= scaled->factor;
    for (Value& bias : scores->biases) bias = bias * scaled->factor;
    return scores;
  }
  for (const int side : {0, 1}) {
    if (const std::optional<Values> terms = match(value, ScalarOp::add)) {
      std::optional<Scores> scores = match_scores((*terms)[side], depth + 1);
      if (!scores) continue;
      scores->biases.push_back(cast((*terms)[1 - side], DType::f32));
      return scores;
    }
    const std::optional<Values> choice = match(value, ScalarOp::select);
    const std::optional<double> fill = choice ? uniform_value((*choice)[2 - side]) : std::nullopt;
    std::optional<Scores> scores =
        fill && *fill <= kHidingScore ? match_scores((*choice)[1 + side], depth + 1) : std::nullopt;
    if (!scores) continue;
    // Only a vast bias swallows the score, as it must where a whole row is hidden. A smaller fill can be made
    // vast if no other bias competes with it.
    if (*fill > kVastBias && (depth > 0 || !scores->biases.empty())) return std::nullopt;
    const Value hidden = scalar(value.graph(), DType::f32, std::min(*fill, kVastBias));
    scores->biases.push_back(side == 0 ? where((*choice)[0], 0, hidden) : where((*choice)[0], hidden, 0));
    return scores;
  }
  return std::nullopt;
}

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
  const ViewChain chain(value);
  const std::optional<Scaled> scaled = match_scaled(chain.root);
  if (!scaled) return value;
  scale *= scaled->factor;
  return strip_factors(apply_views(chain, scaled->value), scale);
}

// [batch..., rows, columns] as [batch, heads, rows, columns].
Value with_heads(Value x, const Dims& batch_and_heads) {
  return reshape(x, {batch_and_heads[0], batch_and_heads[1], x.dim(-2), x.dim(-1)});
}

// The [batch, heads] that q had before it was flattened, if it was: merging them may cost a copy.
Dims batch_and_heads_of(Value q) {
  if (const Value source = skip_neutral(q); q.rank() == 3 && source.rank() == 4) q = source;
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
  if (weights.rank() < 3 || !is_float(values.dtype()) || values.dtype() == DType::f64) return {};
  Value probabilities = skip_neutral(weights);
  const Value guarded = match_nan_guard(probabilities);
  if (guarded) probabilities = skip_neutral(guarded);
  const auto* normalise = producer<Softmax>(probabilities);
  if (normalise == nullptr || normalise->axis != probabilities.rank() - 1) return {};
  std::optional<Scores> scores = match_scores(probabilities.node->inputs[0]);
  if (!scores || scores->product->inputs[0].rank() < 3 ||
      scores->product->inputs[0].dtype() != values.dtype())
    return {};

  Value q = strip_factors(scores->product->inputs[0], scores->scale);
  Value k = move_axis(strip_factors(scores->product->inputs[1], scores->scale), -1, -2);
  if (!(scores->scale > 0) || std::isinf(scores->scale)) return {};
  const Dims leading = batch_and_heads_of(q);
  // A flattened k is usually transposed after the reshape, which the move above has just undone.
  Values inputs{with_heads(q, leading), with_heads(k, leading), with_heads(values, leading)};
  const Value shared_k = before_head_repetition(inputs[1]);
  const Value shared_v = before_head_repetition(inputs[2]);
  if (shared_k && shared_v && shared_k.dim(1) == shared_v.dim(1)) inputs = {inputs[0], shared_k, shared_v};

  for (const Value bias : scores->biases) {
    if (inputs.size() == 3) {
      inputs.push_back(with_heads(bias, leading));
    } else {
      inputs[3] = inputs[3] + with_heads(bias, leading);
    }
  }
  inherit_origins(*scores->product);
  inherit_origins(*probabilities.node);
  Dims shape = weights.shape();
  shape.back() = values.dim(-1);
  return reshape(values.graph().emit(Attention(scores->scale, static_cast<bool>(guarded)), inputs), shape);
}

}  // namespace

void match_attention(Graph& graph) {
  rewrite(graph, [](const Node& node, const Values& inputs) -> Values {
    const Value attention = node.as<MatMul>() != nullptr ? match_at(inputs[0], inputs[1]) : Value();
    return attention ? Values{attention} : Values{};
  });
}

}  // namespace ingot
