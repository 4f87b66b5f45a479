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
