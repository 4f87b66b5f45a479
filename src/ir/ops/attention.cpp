#include "ir/ops/attention.h"

#include <cmath>

#include "base/dtype.h"
#include "base/visible_keys.h"
#include "ir/build.h"
#include "ir/ops/map.h"

namespace ingot {
namespace {

constexpr int kScoreRank = 4;

// [batch, key_heads, ...] with each head repeated for the query heads that use it.
Value repeat_heads(Value x, const Dim& heads) {
  if (x.dim(1) == heads) return x;
  const Dims grouped{x.dim(0), x.dim(1), floor_div(heads, x.dim(1)), x.dim(2), x.dim(3)};
  return reshape(broadcast_to(unsqueeze(x, 2), grouped), {x.dim(0), heads, x.dim(2), x.dim(3)});
}

// Whether each key is one of those that its query can see.
Value is_among(Value visible, const Dims& scores) {
  const Value words = unsqueeze(visible, 3);
  const Value positions = scalar_like(words, (std::int64_t{1} << VisibleKeys::kPositionBits) - 1);
  const Value end =
      binary(ScalarOp::shift_right, words, scalar_like(words, VisibleKeys::kPositionBits)) & positions;
  const Value key = coordinate(visible.graph(), scores, 3);
  return less_equal(words & positions, key) & less(key, end);
}

// Appends `part`, in which the accumulator stands for instruction `score`. Returns its result.
int append_part(Program& program, const Program& part, int score) {
  std::vector<int> renamed;
  for (Instruction at : part.code) {
    for (int& argument : at.args) argument = renamed[argument];
    renamed.push_back(at.op == ScalarOp::accumulator ? score : program.append(std::move(at)));
  }
  return renamed.back();
}

}  // namespace

int append_masking(Program& program, int score, int mask) {
  const int limit = program.append(Instruction::literal(DType::f32, Attention::kHides));
  const int hides = program.append({ScalarOp::less_equal, DType::boolean, {mask, limit}});
  const int sum = program.append({ScalarOp::add, DType::f32, {score, mask}});
  return program.append({ScalarOp::select, DType::f32, {hides, mask, sum}});
}

Program Attention::whole_score(bool with_mask) const {
  Program program;
  int score = program.append({.op = ScalarOp::accumulator});
  if (scale != 1)
    score = program.append(
        {ScalarOp::mul, DType::f32, {score, program.append(Instruction::literal(DType::f32, scale))}});
  if (!scores.code.empty()) score = append_part(program, scores, score);
  if (with_mask && !mask.code.empty()) append_masking(program, score, append_part(program, mask, score));
  return program;
}

std::string Attention::attributes() const {
  constexpr std::string_view kZeroRows[] = {"", " zero_without_keys", " zero_undefined"};
  std::string text = fmt::format("scale={}{}{}", scale, kZeroRows[static_cast<int>(zero_rows)],
                                 has_visibility ? " visibility" : "");
  if (codes) text += fmt::format(" codes={} zero={}", codes->type, codes->zero);
  if (!scores.code.empty()) text += fmt::format(" scores={{{}}}", to_string(scores));
  if (!mask.code.empty()) text += fmt::format(" mask={{{}}}", to_string(mask));
  return text;
}

std::vector<Type> Attention::infer(const Values& inputs) const {
  Type type = inputs[query].type();
  type.shape.back() = inputs[value].dim(-1);
  if (codes) type.dtype = codes->type;
  return {type};
}

Values Attention::expand(const Values& inputs) const {
  const Value q = inputs[query];
  const Value keys = transpose(repeat_heads(inputs[key], q.dim(1)), {0, 1, 3, 2});
  // Scaled first, so that scores stored in a narrow type do not overflow.
  Value logits = widened(matmul(q * scale, keys));
  if (!scores.code.empty() || !mask.code.empty()) {
    Attention unscaled = *this;
    unscaled.scale = 1;
    Values operands(inputs.begin() + first_extra(), inputs.end());
    const Program program =
        unscaled.whole_score(true).with_accumulator_from(static_cast<int>(operands.size()));
    operands.push_back(logits);
    logits = q.graph().emit(Map(logits.shape(), program, DType::f32), operands);
  }

  if (has_visibility) logits = where(is_among(inputs[visible], logits.shape()), logits, -INFINITY);

  Value weights = softmax(logits, 3);
  if (zero_rows == ZeroRows::all_undefined) weights = where(equal(weights, weights), weights, 0);
  if (zero_rows == ZeroRows::without_keys)
    weights = where(equal(reduce(ScalarOp::reduce_max, logits, {3}), -INFINITY), 0, weights);
  const Value result = matmul(cast(weights, q.dtype()), repeat_heads(inputs[value], q.dim(1)));
  if (!codes) return {result};
  return {saturate(cast(result, DType::f32) * unsqueeze(inputs[factors()], 1) + codes->zero, codes->type)};
}

Role Attention::role(const Node& node, int operand) const {
  if (operand < first_extra()) return operand <= value ? Role::matrix : Role::exact;
  return node.inputs[operand].rank() > kScoreRank ? Role::table : Role::element;
}

Dims Attention::sizes_used() const { return whole_score(true).sizes_read(); }

std::optional<OperandAxes> Attention::independent_along(const Node& node, int axis) const {
  if (axis != 0 || codes) return std::nullopt;
  return OperandAxes(node.inputs.size(), 0);
}

Dim Attention::multiply_adds(const Node& node) const {
  const Value q = node.inputs[query];
  return q.dim(0) * q.dim(1) * q.dim(2) * node.inputs[key].dim(2) * (q.dim(3) + node.inputs[value].dim(3));
}

Value attend(Attention op, Value query, Value key, Value value, Values extras, Value mask) {
  if (mask) {
    op.mask.append({.op = ScalarOp::load, .input = static_cast<int>(extras.size())});
    extras.push_back(cast(mask, DType::f32));
  }
  Values inputs{query, key, value};
  for (const Value extra : extras)
    inputs.push_back(broadcast_to(extra, {query.dim(0), query.dim(1), query.dim(2), key.dim(2)}));
  return query.graph().emit(std::move(op), inputs);
}

}  // namespace ingot
