#include "passes/match/match_scores.h"

#include <algorithm>
#include <utility>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/attention.h"
#include "ir/ops/map.h"
#include "ir/ops/products.h"
#include "ir/ops/views.h"
#include "passes/match/patterns.h"

namespace ingot {
namespace {

std::optional<Scores> match_within(Value value, int depth);

int append_extra(Scores& scores, Value extra) {
  const DType type = arithmetic_type(extra.dtype());
  if (const std::optional<double> number = uniform_value(extra))
    return scores.program.append(Instruction::literal(type, *number));
  scores.extras.push_back(extra);
  return scores.program.append(
      {.op = ScalarOp::load, .type = type, .input = static_cast<int>(scores.extras.size()) - 1});
}

// Moves the bias into the program, so that something can follow it. Returns the score so far.
int absorb_bias(Scores& scores) {
  if (scores.program.code.empty()) scores.program.append({.op = ScalarOp::accumulator});
  const int score = scores.program.result();
  if (!scores.bias) return score;
  return append_masking(scores.program, score, append_extra(scores, std::exchange(scores.bias, {})));
}

std::optional<Scores> match_factor(Value value, int depth) {
  const std::optional<Scaled> scaled = match_scaled(value);
  std::optional<Scores> scores = scaled ? match_within(scaled->value, depth + 1) : std::nullopt;
  if (!scores) return std::nullopt;
  // It would turn a mask into its opposite.
  if (scores->bias && !(scaled->factor > 0)) absorb_bias(*scores);
  if (scores->bias) scores->bias = scores->bias * scaled->factor;
  Program& program = scores->program;
  if (program.code.empty()) {
    scores->scale *= scaled->factor;
  } else {
    const int score = program.result();
    program.append({ScalarOp::mul,
                    DType::f32,
                    {score, program.append(Instruction::literal(DType::f32, scaled->factor))}});
  }
  return scores;
}

std::optional<Scores> match_term(const Values& terms, int depth) {
  for (const int side : {0, 1}) {
    std::optional<Scores> scores = match_within(terms[side], depth + 1);
    if (!scores) continue;
    const Value term = cast(terms[1 - side], DType::f32);
    scores->bias = scores->bias ? reshape(scores->bias, term.shape()) + term : term;
    return scores;
  }
  return std::nullopt;
}

// Whether the program may itself hide keys. A mask after it must then compete with that, and skip nothing.
bool has_fill(const Scores& scores) {
  return std::ranges::count(scores.program.code, ScalarOp::select, &Instruction::op) > 0;
}

// A fill that no score comes near acts as a bias that hides.
std::optional<Scores> match_fill(Value value, const Values& choice, int depth) {
  const double beyond_scores = value.dtype() == DType::f16 ? -65000 : -1e9;
  for (const int side : {0, 1}) {
    const std::optional<double> fill = uniform_value(choice[2 - side]);
    std::optional<Scores> scores =
        fill && *fill <= beyond_scores ? match_within(choice[1 + side], depth + 1) : std::nullopt;
    // It can be made vast, unless another bias competes with it.
    if (!scores || (*fill > Attention::kHides && (depth > 0 || scores->bias || has_fill(*scores)))) continue;

    // The fill replaces earlier biases too: a key that is hidden twice ties with one that is hidden once.
    const Value hidden = scalar(value.graph(), DType::f32, std::min(*fill, Attention::kHides));
    const Value kept = scores->bias ? reshape(scores->bias, value.shape()) : scalar_like(hidden, 0);
    scores->bias = side == 0 ? select(choice[0], kept, hidden) : select(choice[0], hidden, kept);
    return scores;
  }
  return std::nullopt;
}

// Any other single operation on the scores, such as a soft cap or a temperature for each head.
std::optional<Scores> match_function(Value value, const Map& map, int depth) {
  Instruction function = map.program.code.back();
  const bool is_plain =
      function.type == DType::f32 && map.program.is_elementwise() && size_of(value.dtype()) > 1;
  const Values operands = is_plain ? match(value, function.op).value_or(Values()) : Values();
  for (const Value operand : operands) {
    std::optional<Scores> scores =
        is_float(operand.dtype()) ? match_within(operand, depth + 1) : std::nullopt;
    if (!scores) continue;
    const int score = absorb_bias(*scores);
    for (size_t i = 0; i < operands.size(); ++i)
      function.args[i] = operands[i] == operand ? score : append_extra(*scores, operands[i]);
    scores->program.append(function);
    return scores;
  }
  return std::nullopt;
}

// The operands of an addition, seen through a reshape of its result too: the terms for the rows and columns
// of a grid of keys are added where those have axes of their own.
std::optional<Values> terms_of(Value value) {
  const bool is_reshaped = producer<Reshape>(value) != nullptr;
  std::optional<Values> terms = match(is_reshaped ? value.node->inputs[0] : value, ScalarOp::add);
  if (!terms) return std::nullopt;
  for (Value& term : *terms) term = reshape(term, value.shape());
  return terms;
}

std::optional<Scores> match_within(Value value, int depth) {
  constexpr int kDeepest = 7;
  value = skip_regrouping(value);
  if (producer<MatMul>(value) != nullptr) return Scores{value.node};
  if (depth == kDeepest) return std::nullopt;
  if (const std::optional<Values> terms = terms_of(value)) return match_term(*terms, depth);
  const auto* map = producer<Map>(value);
  if (map == nullptr) return std::nullopt;
  if (match_scaled(value)) return match_factor(value, depth);
  const std::optional<Values> choice = match(value, ScalarOp::select);
  std::optional<Scores> filled = choice ? match_fill(value, *choice, depth) : std::nullopt;
  return filled ? filled : match_function(value, *map, depth);
}

// The x of x - max(x), which has the same softmax.
Value without_shift(Value value) {
  const std::optional<Values> difference = match(skip_regrouping(value), ScalarOp::sub);
  if (!difference) return value;
  const Value x = (*difference)[0];
  return ViewChain((*difference)[1]).root == reduce(ScalarOp::reduce_max, x, {-1}) ? x : value;
}

}  // namespace

Value skip_regrouping(Value value) {
  for (;;) {
    value = skip_conversions(value);
    if (producer<Reshape>(value) == nullptr) return value;
    const Value source = value.node->inputs[0];
    if (source.rank() < 2 || source.dim(-1) != value.dim(-1) || source.dim(-2) != value.dim(-2)) return value;
    value = source;
  }
}

std::optional<Scores> match_scores(Value value) {
  std::optional<Scores> scores = match_within(without_shift(value), 0);
  if (scores && has_fill(*scores)) absorb_bias(*scores);
  return scores;
}

}  // namespace ingot
