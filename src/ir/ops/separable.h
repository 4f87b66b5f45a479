// A depthwise convolution as the prologue of a pointwise one, as in MobileNet. The last passes make it, as an
// anchor of Fused, where a back end has a kernel for it.
#pragma once

#include "ir/ops/products.h"
#include "ir/region.h"

namespace ingot {

struct Separable final : Op {
  enum Operand { image, depthwise_filters, pointwise_filters, first_constant };

  Separable(Window window, Region between) : window(std::move(window)), between(std::move(between)) {}

  Window window;
  // The epilogue of the depthwise convolution. It loads the operands from `first_constant` on, which are f32
  // [channels].
  Region between;

  std::string_view name() const override { return "separable"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  bool varies() const override { return window.varies(); }
  Traits traits() const override { return {.order = Order::channels_last, .is_product = true}; }
  Role role(const Node& node, int operand) const override;
};

}  // namespace ingot
