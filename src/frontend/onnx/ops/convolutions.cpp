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

// Adds each column's block to its place in the image. The taps that reach a position are gathered.
Results lower_col2im(Call& call) {
  Graph& graph = call.graph();
  const Value columns = call.input_of_rank(0, 3);
  const Dims image = call.sizes(1);
  const Window window = explicit_window(call, call.constant_integers(2));
  const int rank = window.rank();
  if (image.size() != rank) fail(Code::bad_shape, "its image and its blocks differ in their number of axes");
  const Dims taps = to_dims(window.size);
  const Dims leading = {columns.dim(0), floor_div(columns.dim(1), product(taps))};
  const Dims shape = joined(joined(leading, image), taps);

  Dims blocks;
  std::vector<AxisIndex> sources = {0, 1};
  for (int i = 0; i < rank; ++i) sources.emplace_back(2 + rank + i);
  for (int i = 0; i < rank; ++i) {
    blocks.push_back(window.output_size(i, image[i]));
    const Value start = coordinate(graph, shape, 2 + i) + dim_scalar(graph, window.pad_begin[i]) -
                        coordinate(graph, shape, 2 + rank + i) * static_cast<double>(window.dilation[i]);
    const Value stride = integer_scalar(graph, DType::i64, window.stride[i]);
    sources.emplace_back(where(equal(binary(ScalarOp::rem, start, stride), 0), start / stride, -1));
  }
  const Value spread_out = gather(reshape(columns, joined(joined(leading, taps), blocks)), sources, shape);
  return reshape(reduce(ScalarOp::reduce_sum, spread_out, axis_range(2 + rank, 2 + 2 * rank)),
                 joined(leading, image));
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
