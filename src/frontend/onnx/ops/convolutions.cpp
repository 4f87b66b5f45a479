#include <algorithm>

#include "base/math.h"
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/transposed_conv.h"
#include "frontend/onnx/ops/windows.h"

namespace ingot::onnx {
namespace {

Value add_bias(Call& call, Value y, int input) {
  return call.has_input(input) ? y + align_at(call.input_of_rank(input, 1), 1, y.rank()) : y;
}

Results lower_conv_transpose(Call& call) {
  const Value weights = call.input(1);
  Window window = explicit_window(call, filter_size(call, weights));
  const Value x = call.input_of_rank(0, weights.rank());
  const int rank = window.rank();
  const Sizes extra = per_axis(call, "output_padding", rank, 0);
  const Sizes requested = call.integers("output_shape");
  if (!requested.empty() && requested.size() != rank && requested.size() != rank + 2) {
    fail(Code::bad_model, "'output_shape' is {}, but needs {} values", bracketed(requested), rank);
  }
  const std::string_view mode = call.choice("auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});
  Dims sizes;
  for (int i = 0; i < rank; ++i) {
    const Dim whole = (x.dim(i + 2) - 1) * window.stride[i] + extent_of(window, i) + extra[i];
    Dim size = whole - window.pad_begin[i] - window.pad_end[i];
    if (!requested.empty() || mode.starts_with("SAME")) {
      size = requested.empty() ? min(x.dim(i + 2) * window.stride[i], whole)
                               : requested[requested.size() - rank + i];
      const Dim total = max(whole - size, 0);
      window.pad_begin[i] = floor_div(mode == "SAME_UPPER" ? total : total + 1, 2);
    }
    call.graph().require(is_at_most(0, size), "its padding leaves an axis with {} elements", {size});
    sizes.push_back(size);
  }
  const Value bias = call.has_input(2) ? call.input_of_rank(2, 1) : Value();
  return transposed_conv(x, weights, bias, window, per_axis(call, "group", 1, 1).front(), sizes);
}

Results lower_causal_conv(Call& call) {
  const Value x = call.input_of_rank(0, 3);
  const Value weights = call.input_of_rank(1, 3);
  const std::int64_t channels = call.constant_size(weights.dim(0), "the number of channels");
  const Window window = {filter_size(call, weights), {1}, per_axis(call, "dilation", 1, 1), {0}, {0}};
  const std::int64_t history = extent_of(window, 0) - 1;
  const Value all = call.has_input(3)
                        ? concat({expect_size(call.input_of_rank(3, 3), 2, history, "the state"), x}, 2)
                        : pad_axis(x, 2, history, 0);
  const Value y = add_bias(call, conv(all, weights, window, channels), 2);
  const bool is_plain = call.choice("activation", {"none", "silu", "swish"}) == "none";
  return {is_plain ? y : unary(ScalarOp::silu, y), slice(all, 2, x.dim(2), history)};
}

// One spatial axis of Col2Im, which has [batch, channels, (taps, blocks)...]. Each block is added at its
// place, so a position of the image sums some terms, each a tap of a block.
class FoldedAxis {
 public:
  FoldedAxis(Value x, const Window& window, int index, const Dim& size)
      : axis_(2 + 2 * index),
        taps_(window.size[index]),
        stride_(window.stride[index]),
        dilation_(window.dilation[index]) {
    const Dim& pad = window.pad_begin[index];
    position_ = align_at(slice(positions(x.graph(), size + pad), 0, pad, size), axis_ + 1, x.rank());
  }

  std::int64_t terms() const { return dilation_ == 1 ? ceil_div(taps_, stride_) : taps_; }

  // Has a gather read `count` terms from `first` on. They take the place of the taps, and the positions that
  // of the blocks.
  void address(std::int64_t first, std::int64_t count, std::vector<AxisIndex>& sources, Dims& shape) const {
    Graph& graph = position_.graph();
    const Value term =
        count == 1 ? number(first)
                   : align_at(iota(graph, count, position_.dtype()), axis_, position_.rank()) + number(first);
    const Value tap = dilation_ == 1 ? phase_of(position_) + term * number(stride_) : term;
    const Value start = position_ - tap * number(dilation_);
    const Value block = start / number(stride_);
    sources[axis_] = tap;
    sources[axis_ + 1] = dilation_ == 1 ? block : where(equal(phase_of(start), 0), block, -1);
    shape[axis_] = count;
    shape[axis_ + 1] = position_.dim(axis_ + 1);
  }

  Value fold_alone(Value x) const {
    std::vector<AxisIndex> sources = same_axes(x.rank());
    Dims shape = x.shape();
    address(0, terms(), sources, shape);
    return reduce(ScalarOp::reduce_sum, gather(x, sources, shape), {axis_});
  }

 private:
  Value number(std::int64_t value) const { return size_as(position_.graph(), value, position_.dtype()); }
  Value phase_of(Value place) const {
    return stride_ == 1 ? number(0) : binary(ScalarOp::rem, place, number(stride_));
  }

  int axis_;
  std::int64_t taps_;
  std::int64_t stride_;
  std::int64_t dilation_;
  Value position_;
};

// A gather for each combination of the axes' terms.
Value fold_together(Value x, std::span<const FoldedAxis> axes, std::vector<AxisIndex> sources, Dims shape) {
  if (axes.empty()) return gather(x, sources, shape);
  Value total;
  for (std::int64_t term = 0; term < axes.front().terms(); ++term) {
    axes.front().address(term, 1, sources, shape);
    const Value part = fold_together(x, axes.subspan(1), sources, shape);
    total = total ? total + part : part;
  }
  return total;
}

Results lower_col2im(Call& call) {
  const Value columns = call.input_of_rank(0, 3);
  const Dims image = call.sizes(1);
  const Window window = explicit_window(call, call.constant_integers(2));
  const int rank = window.rank();
  if (image.size() != rank) fail(Code::bad_shape, "its image and its blocks differ in their number of axes");
  if (std::ranges::any_of(window.size, [](std::int64_t side) { return side < 1; }))
    fail(Code::bad_model, "its blocks cannot be {}", bracketed(window.size));
  const Dims taps = to_dims(window.size);
  Dims shape = joined({columns.dim(0), floor_div(columns.dim(1), product(taps))}, taps);
  std::vector<int> order = {0, 1};
  for (int i = 0; i < rank; ++i) {
    shape.push_back(window.output_size(i, image[i]));
    order.insert(order.end(), {2 + i, 2 + rank + i});
  }
  // [batch, channels, (taps, blocks)...]
  Value x = transpose(reshape(columns, shape), order);
  constexpr double kMostTermsTogether = 9;
  std::vector<FoldedAxis> axes;
  double terms = 1;
  for (int i = 0; i < rank; ++i)
    terms *= static_cast<double>(axes.emplace_back(x, window, i, image[i]).terms());
  if (terms <= kMostTermsTogether) {
    x = fold_together(x, axes, same_axes(x.rank()), x.shape());
  } else {
    for (const FoldedAxis& axis : axes) x = axis.fold_alone(x);
  }
  return reshape(x, joined(sizes_of(x, 0, 2), image));
}

}  // namespace

Operators convolution_operators() {
  return {
      {"CausalConvWithState", lower_causal_conv},
      {"Col2Im", lower_col2im},
      {"Conv",
       [](Call& call) -> Results { return add_bias(call, convolve(call, call.input(0), call.input(1)), 2); }},
      {"ConvTranspose", lower_conv_transpose},
  };
}

}  // namespace ingot::onnx
