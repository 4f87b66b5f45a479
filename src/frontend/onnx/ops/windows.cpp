#include "frontend/onnx/ops/windows.h"

#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {

Sizes per_axis(Call& call, std::string_view name, std::size_t count, std::int64_t lowest) {
  Sizes values = call.integers(name);
  if (values.empty()) values.assign(count, lowest);
  if (values.size() != count)
    fail(Code::bad_model, "'{}' is {}, but needs {} values", name, bracketed(values), count);
  for (const std::int64_t value : values) {
    if (value < lowest || value > INT32_MAX)
      fail(Code::bad_model, "'{}' cannot be {}", name, bracketed(values));
  }
  return values;
}

Window explicit_window(Call& call, Sizes size) {
  const std::size_t rank = size.size();
  const Sizes pads = per_axis(call, "pads", 2 * rank, 0);
  return {.size = std::move(size),
          .stride = per_axis(call, "strides", rank, 1),
          .dilation = per_axis(call, "dilations", rank, 1),
          .pad_begin = to_dims(std::span(pads).first(rank)),
          .pad_end = to_dims(std::span(pads).last(rank))};
}

std::int64_t extent_of(const Window& window, int axis) {
  return (window.size[axis] - 1) * window.dilation[axis] + 1;
}

Window window_over(Call& call, Value x, Sizes size) {
  if (x.rank() != size.size() + 2)
    fail(Code::bad_shape, "a window of {} cannot slide over {}", bracketed(size), x.type());
  Window window = explicit_window(call, std::move(size));
  const std::string_view mode = call.choice("auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (mode == "NOTSET" || mode.empty()) return window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Dim& input = x.dim(axis + 2);
    const std::int64_t stride = window.stride[axis];
    const Dim covered = (ceil_div(input, stride) - 1) * stride + extent_of(window, axis);
    const Dim total = mode == "VALID" ? 0 : max(covered - input, 0);
    window.pad_begin[axis] = floor_div(mode == "SAME_LOWER" ? total + 1 : total, 2);
    window.pad_end[axis] = total - window.pad_begin[axis];
  }
  return window;
}

Sizes filter_size(Call& call, Value weights) {
  if (weights.rank() < 3)
    fail(Code::bad_shape, "its weights are {}, but need at least 3 axes", weights.type());
  Sizes size = call.integers("kernel_shape");
  const bool is_given = !size.empty();
  if (is_given && size.size() != weights.rank() - 2) {
    fail(Code::bad_model, "'kernel_shape' is {}, but its weights are {}", bracketed(size), weights.type());
  }
  for (int axis = 2; axis < weights.rank(); ++axis) {
    const std::int64_t actual = call.constant_size(weights.dim(axis), "a size of its filter");
    if (!is_given) size.push_back(actual);
    if (actual < 1 || size[axis - 2] != actual) {
      fail(Code::bad_model, "its weights, {}, do not fit a window of {}", weights.type(), bracketed(size));
    }
  }
  return size;
}

Value convolve(Call& call, Value x, Value weights) {
  Window window = window_over(call, x, filter_size(call, weights));
  return conv(x, weights, std::move(window), per_axis(call, "group", 1, 1).front());
}

}  // namespace ingot::onnx
