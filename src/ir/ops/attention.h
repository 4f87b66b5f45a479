#pragma once

#include <optional>

#include "ir/graph.h"
#include "ir/program.h"

namespace ingot {

// softmax(scores) v, where each score is a function of scale * q k^T and of its own place.
//   query    [batch, heads, queries, depth]
//   key      [batch, key_heads, keys, depth]; query head h uses key head h / (heads / key_heads)
//   value    [batch, key_heads, keys, value_depth]
//   visible  [batch, heads, queries], i64, if `has_visibility`: base/visible_keys.h. Other keys are hidden.
//   factors  [heads, value_depth], constant f32, if it has `codes`
//   extras   [batch, heads, queries, keys] and any indexed axes, usually broadcasts: what the programs load
//   ->       [batch, heads, queries, value_depth]
struct Attention final : Op {
  enum Operand { query, key, value, visible };
  // Which rows give zeros, where their softmax is NaN.
  enum class ZeroRows { none, without_keys, all_undefined };
  // A mask at or below this replaces the score, which the sum would swallow anyway. So a hidden NaN is lost.
  static constexpr double kHides = -1e20;

  explicit Attention(double scale, ZeroRows zero_rows = ZeroRows::none)
      : scale(scale), zero_rows(zero_rows) {}
  double scale;
  ZeroRows zero_rows;
  // Both are in f32, and either may be empty. In `scores` the accumulator is the scaled product. The result
  // of `mask` is then added.
  Program scores;
  Program mask;
  bool has_visibility = false;
  // If set, the result is quantised: times its factor, plus `zero`, and saturated to `type`.
  struct Codes {
    DType type = DType::u8;
    int zero = 0;
  };
  std::optional<Codes> codes;

  int factors() const { return has_visibility ? visible + 1 : visible; }
  int first_extra() const { return codes ? factors() + 1 : factors(); }
  // The final score from the accumulator, which is here the product before its scale.
  Program whole_score(bool with_mask) const;

  std::string_view name() const override { return "attention"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Values expand(const Values& inputs) const override;
  bool varies() const override { return !all_constant(sizes_used()); }

  Traits traits() const override {
    return {.order = Order::position_before_head, .is_composite = true, .is_product = true};
  }
  Role role(const Node& node, int operand) const override;
  Dims sizes_used() const override;
  std::optional<OperandAxes> independent_along(const Node& node, int axis) const override;
  Dim multiply_adds(const Node& node) const override;
};

// Appends `score` with `mask` applied, as Attention does.
int append_masking(Program& program, int score, int mask);

// `extras` are those of op.scores, and `mask` may be null. They broadcast to the shape of the scores.
Value attend(Attention op, Value query, Value key, Value value, Values extras = {}, Value mask = {});

}  // namespace ingot
