#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/composites.h"
#include "passes/match/patterns.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// A mask that replaces a score by this, or less, acts as a bias would: adding it swallows the score.
constexpr double kVastFill = -1e20;

// What a softmax's input is made of: scale * product + bias.
struct Scores {
  const Node* product = nullptr;
  double scale = 1;
  Value bias;  // f32, if there is one.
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

// The batch axes may have been regrouped since the bias was added.
Value bias_like(Value value, const Scores& scores) { return reshape(scores.bias, value.shape()); }

std::optional<Scores> match_scores(Value value, int depth = 0) {
  constexpr int kDeepest = 6;
  value = skip_neutral(value);
  if (producer<MatMul>(value) != nullptr) return Scores{value.node};
  if (depth == kDeepest) return std::nullopt;

  if (const std::optional<Scaled> scaled = match_scaled(value)) {
    std::optional<Scores> scores = match_scores(scaled->value, depth + 1);
    if (!scores) return std::nullopt;
    scores->scale *= scaled->factor;
    if (scores->bias) scores->bias = scores->bias * scaled->factor;
    return scores;
  }
  for (const int side : {0, 1}) {
    if (const std::optional<Values> terms = match(value, ScalarOp::add)) {
      std::optional<Scores> scores = match_scores((*terms)[side], depth + 1);
      if (!scores) continue;
      const Value term = cast((*terms)[1 - side], DType::f32);
      scores->bias = scores->bias ? bias_like(term, *scores) + term : term;
      return scores;
    }
    const std::optional<Values> choice = match(value, ScalarOp::select);
    const std::optional<double> fill = choice ? uniform_value((*choice)[2 - side]) : std::nullopt;
    // A fill that no score comes near can be made vast, unless another bias competes with it.
    const bool is_beyond_scores = fill && *fill <= (value.dtype() == DType::f16 ? -65000 : -1e9);
    std::optional<Scores> scores =
        is_beyond_scores ? match_scores((*choice)[1 + side], depth + 1) : std::nullopt;
    if (!scores) continue;
    if (*fill > kVastFill && (depth > 0 || scores->bias)) return std::nullopt;
    // The fill replaces earlier biases too: a key that is hidden twice ties with one that is hidden once.
    const Value hidden = scalar(value.graph(), DType::f32, std::min(*fill, kVastFill));
    const Value kept = scores->bias ? bias_like(value, *scores) : scalar_like(hidden, 0);
    scores->bias = side == 0 ? select((*choice)[0], kept, hidden) : select((*choice)[0], hidden, kept);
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

  if (scores->bias) inputs.push_back(with_heads(scores->bias, leading));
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
