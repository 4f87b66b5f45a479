// Operations with a body of primitives, kept whole because a pass looks for them or a back end may have
// a faster kernel.
#pragma once

#include "ir/graph.h"
#include "ir/ops/products.h"

namespace ingot {

struct Softmax final : Op {
  explicit Softmax(int axis) : axis(axis) {}
  int axis;

  std::string_view name() const override { return "softmax"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Values expand(const Values& inputs) const override;

  Traits traits() const override { return {.is_composite = true}; }
  std::optional<OperandAxes> independent_along(const Node& node, int along) const override {
    return along_all_but(axis, node, along);
  }
};

// softmax(scale * q k^T + bias) v
//   q     [batch, heads, queries, depth]
//   k     [batch, key_heads, keys, depth]; query head h uses key head h / (heads / key_heads)
//   v     [batch, key_heads, keys, value_depth]
//   bias  [batch, heads, queries, keys], f32, optional, and usually a broadcast; every mask is one
//   ->    [batch, heads, queries, value_depth]
struct Attention final : Op {
  Attention(double scale, bool zero_undefined_rows)
      : scale(scale), zero_undefined_rows(zero_undefined_rows) {}
  double scale;
  // A row whose softmax is NaN, as it is when every key has a bias of -infinity, gives zeros.
  bool zero_undefined_rows;

  std::string_view name() const override { return "attention"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Values expand(const Values& inputs) const override;

  Traits traits() const override {
    return {.order = Order::position_before_head, .is_composite = true, .is_product = true};
  }
  Role role(const Node& /*node*/, int operand) const override {
    return operand < 3 ? Role::matrix : Role::exact;
  }
  std::optional<OperandAxes> independent_along(const Node& node, int along) const override {
    return along == 0 ? std::optional(OperandAxes(node.inputs.size(), 0)) : std::nullopt;
  }
};

// The maximum or the sum of each window of [batch, channels, spatial...]; padding takes no part.
// An average is a sum and a division.
struct Pool final : Op {
  enum class Kind { max, sum };
  Pool(Kind kind, Window window) : kind(kind), window(std::move(window)) {}
  Kind kind;
  Window window;

  std::string_view name() const override { return "pool"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Values expand(const Values& inputs) const override;
  bool varies() const override { return window.varies(); }

  Traits traits() const override {
    return {.order = Order::channels_last, .is_composite = true, .picks_elements = kind == Kind::max};
  }
  Role role(const Node& /*node*/, int /*operand*/) const override { return Role::alike; }
  Dims sizes_used() const override { return window.pad_begin; }
  std::optional<OperandAxes> independent_along(const Node& node, int along) const override {
    return along_batch(node, along);
  }
};

}  // namespace ingot
