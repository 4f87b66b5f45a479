// Sums of products. Floats narrower than f32 accumulate in f32. The operands and the result have one type,
// but for products of codes: u8 or i8 times i8 gives exact i32, and f8e4m3fn times the same gives f32.
#pragma once

#include "ir/graph.h"

namespace ingot {

// The type of the result, given that of the left operand.
DType sum_type(DType operand);

// [batch..., m, k] x [batch..., k, n] -> [batch..., m, n], with equal batch sizes. A product with a
// single right-hand matrix has no batch axes.
struct MatMul final : Op {
  std::string_view name() const override { return "matmul"; }
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  Values expand(const Values& inputs) const override;

  Traits traits() const override {
    return {.is_composite = true, .is_product = true, .takes_epilogue = true};
  }
  Role role(const Node& /*node*/, int operand) const override {
    return operand == 0 ? Role::matrix : Role::filter;
  }
  std::optional<OperandAxes> independent_along(const Node& node, int axis) const override;
  Dim multiply_adds(const Node& node) const override;
  std::optional<int> filter_axis(const Node& node) const override;
};

// How a filter slides over the spatial axes. Each member has one entry for each.
struct Window {
  Sizes size;
  Sizes stride;
  Sizes dilation;
  Dims pad_begin;
  Dims pad_end;

  int rank() const { return static_cast<int>(size.size()); }
  Dim output_size(int axis, const Dim& input_size) const;
  // Whether each output position reads just the input position with its own coordinates.
  bool is_pointwise() const;
  bool pads() const;
  bool varies() const;
};

std::string to_string(const Window& window);

// The windows of [batch, channels, spatial...] as [batch, channels, output spatial..., window...].
// Padding holds `fill`.
Value unfold(Value input, const Window& window, double fill);

// A tensor with a window's padding around it, and the window that then has none.
struct Unpadded {
  Value padded;
  Window window;
};

Unpadded take_padding(const Window& window, Value input, double fill);

// [batch, channels, spatial...] x [filters, channels / groups, window...] -> [batch, filters, spatial...].
// A bias is an addition, which becomes the epilogue.
struct Conv final : Op {
  Conv(Window window, std::int64_t groups) : window(std::move(window)), groups(groups) {}
  Window window;
  std::int64_t groups;
  // Its filters were padded with zeros, which must not carry a NaN or an infinity beyond the true window.
  bool has_padded_filters = false;
  std::int64_t fill = 0;  // What the padding holds. Only integer codes have another than zero.

  std::string_view name() const override { return "conv"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  Values expand(const Values& inputs) const override;
  bool varies() const override { return window.varies(); }

  Traits traits() const override {
    return {.order = Order::channels_last, .is_composite = true, .is_product = true, .takes_epilogue = true};
  }
  Role role(const Node& /*node*/, int operand) const override {
    return operand == 0 ? Role::matrix : Role::filter;
  }
  Dims sizes_used() const override { return window.pad_begin; }
  std::optional<OperandAxes> independent_along(const Node& node, int along) const override {
    return along_batch(node, along);
  }
  Dim multiply_adds(const Node& node) const override;
  std::optional<int> filter_axis(const Node& /*node*/) const override { return 0; }
};

// Whether it is a product with constant weights, which can be quantised.
bool is_layer(const Node& node);
// A layer's weights as [filters, channels, taps...], and such a tensor as that layer's weights.
Value as_filters(const Node& layer, Value weights);
Value from_filters(const Node& layer, Value filters);

}  // namespace ingot
