#include <algorithm>

#include "base/math.h"
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/pooling.h"
#include "frontend/onnx/ops/windows.h"
#include "ir/ops/composites.h"

namespace ingot::onnx {
namespace {

struct PoolWindow {
  Window window;
  Dims declared_pad_end;  // Without what rounding the output size up adds.
};

PoolWindow pool_window(Call& call, Value x) {
  if (!call.has("kernel_shape")) fail(Code::bad_model, "it lacks the attribute 'kernel_shape'");
  Window window = window_over(call, x, per_axis(call, "kernel_shape", x.rank() - 2, 1));
  const Dims declared = window.pad_end;
  const bool rounds_up = call.flag("ceil_mode") && !call.text("auto_pad", "").starts_with("SAME");
  for (int i = 0; i < window.rank(); ++i) {
    const Dim padded = window.pad_begin[i] + x.dim(i + 2);
    if (rounds_up) {
      // No window may begin in the padding at the end.
      window.pad_end[i] = min(declared[i] + window.stride[i] - 1, extent_of(window, i) - 1);
      const Dim reach = (window.output_size(i, x.dim(i + 2)) - 1) * window.stride[i] + extent_of(window, i);
      if (padded.is_constant()) window.pad_end[i] = max(reach - padded, 0);
    }
    call.graph().require(is_at_most(0, window.output_size(i, x.dim(i + 2))),
                         "an axis of {} elements is too short for the window", {x.dim(i + 2)});
  }
  return {window, declared};
}

// How many elements of each window along one axis lie in [first, last).
Value count_within(Value pooled, const Window& window, int axis, const Dim& first, const Dim& last) {
  Graph& graph = pooled.graph();
  const Dims shape = {pooled.dim(axis + 2), window.size[axis]};
  const Value index = coordinate(graph, shape, 0) * static_cast<double>(window.stride[axis]) +
                      coordinate(graph, shape, 1) * static_cast<double>(window.dilation[axis]) -
                      dim_scalar(graph, window.pad_begin[axis] + first);
  const Value count = reduce(ScalarOp::reduce_sum, cast(is_inside(index, last - first), DType::f32), {1});
  return align_at(squeeze(count, 1), axis + 2, pooled.rank());
}

Results lower_average_pool(Call& call) { return average_pool(call, call.input_of_min_rank(0, 3)); }

// The flat position of each window's element at `taps`, if that is its maximum; or else the size of x. The
// taps, one for each axis, broadcast with `largest`, which may have further axes.
Value position_if_largest(Value x, const Window& window, Value largest, const Values& taps,
                          const Dims& shape) {
  Graph& graph = x.graph();
  const DType type = taps.front().dtype();
  Value position =
      coordinate(graph, shape, 0, type) * size_as(graph, x.dim(1), type) + coordinate(graph, shape, 1, type);
  std::vector<AxisIndex> sources = same_axes(2);
  Value is_in_picture = scalar(graph, DType::boolean, 1);
  for (int i = 0; i < window.rank(); ++i) {
    const Value index = coordinate(graph, shape, i + 2, type) * static_cast<double>(window.stride[i]) +
                        taps[i] * static_cast<double>(window.dilation[i]) -
                        size_as(graph, window.pad_begin[i], type);
    if (window.pads()) is_in_picture = is_in_picture & is_inside(index, x.dim(i + 2));
    position = position * size_as(graph, x.dim(i + 2), type) + index;
    sources.emplace_back(index);
  }
  const Value element = gather(x, sources, shape);
  return where(is_in_picture & (equal(element, largest) | is_nan(element)), position,
               size_as(graph, product(x.shape()), type));
}

// The flat position in x of the first element of each window that equals its maximum.
Value first_largest(Value x, const Window& window, Value largest) {
  // A reduction over so few is slower than its terms written out.
  constexpr std::int64_t kMostWrittenOut = 9;
  Graph& graph = x.graph();
  const DType type = provably(is_at_most(product(x.shape()), INT32_MAX / 2)) ? DType::i32 : DType::i64;
  Values taps(window.rank());
  if (product(window.size) > kMostWrittenOut) {
    const Dims shape = joined(largest.shape(), Dims(window.size.begin(), window.size.end()));
    const int rank = static_cast<int>(shape.size());
    for (int i = 0; i < window.rank(); ++i) taps[i] = coordinate(graph, shape, x.rank() + i, type);
    const Value positions = position_if_largest(x, window, align_at(largest, 0, rank), taps, shape);
    return reshape(reduce(ScalarOp::reduce_min, positions, axis_range(x.rank(), rank)), largest.shape());
  }
  Value first;
  for (std::int64_t tap = 0; tap < product(window.size); ++tap) {
    for (std::int64_t i = 0, rest = tap; i < window.rank(); rest /= window.size[i++])
      taps[i] = integer_scalar(graph, type, rest % window.size[i]);
    const Value position = position_if_largest(x, window, largest, taps, largest.shape());
    first = first ? minimum(first, position) : position;
  }
  return first;
}

Value max_positions(Value x, const Window& window, Value largest, bool column_major) {
  Graph& graph = x.graph();
  const Value first = cast(first_largest(x, window, largest), DType::i64);
  if (!column_major) return first;
  std::vector<int> order = axis_range(0, x.rank());
  std::reverse(order.begin() + 2, order.end());
  const Value numbered =
      transpose(reshape(iota(graph, product(x.shape())), transpose(x, order).shape()), order);
  return take(merge_axes(numbered, 0, x.rank()), 0, first);
}

Results lower_max_pool(Call& call) {
  const Value x = call.input_of_min_rank(0, 3);
  const Window window = pool_window(call, x).window;
  const bool column_major = call.flag("storage_order");
  const Value y = call.graph().emit(Pool(Pool::Kind::max, window), {x});
  if (!call.wants_output(1)) return y;
  return {y, max_positions(x, window, y, column_major)};
}

Value lp_norm(Call& call, Value x, const std::function<Value(Value)>& sum) {
  const double p = call.real("p", 2);
  const Value wide = widen(x);
  const Value total = sum(binary(ScalarOp::pow, unary(ScalarOp::abs, wide), scalar_like(wide, p)));
  return cast(binary(ScalarOp::pow, total, scalar_like(wide, 1 / p)), x.dtype());
}

Results lower_lp_pool(Call& call) {
  const Value x = call.input_of_min_rank(0, 3);
  const Pool pool(Pool::Kind::sum, pool_window(call, x).window);
  return lp_norm(call, x, [&](Value powers) { return call.graph().emit(pool, {powers}); });
}

std::vector<int> spatial_axes(Call& call) { return axis_range(2, call.input_of_min_rank(0, 3).rank()); }

Results lower_global_lp_pool(Call& call) {
  const std::vector<int> axes = spatial_axes(call);
  return lp_norm(call, call.input(0),
                 [&](Value powers) { return reduce(ScalarOp::reduce_sum, powers, axes); });
}

Results lower_global_average_pool(Call& call) {
  const Value x = call.input(0);
  return cast(mean(widen(x), spatial_axes(call)), x.dtype());
}

Results lower_global_max_pool(Call& call) {
  return reduce(ScalarOp::reduce_max, call.input(0), spatial_axes(call));
}

}  // namespace

Value average_pool(Call& call, Value x) {
  const auto [window, declared_pad_end] = pool_window(call, x);
  const bool counts_padding = call.flag("count_include_pad");
  // Dividing first keeps a narrow type's sum in range.
  const auto whole = static_cast<double>(product(window.size));
  const bool is_narrow = x.dtype() != arithmetic_type(x.dtype());
  const Value sum = call.graph().emit(Pool(Pool::Kind::sum, window), {is_narrow ? x * (1 / whole) : x});
  Value count = scalar(call.graph(), DType::f32, is_narrow ? 1 / whole : 1);
  for (int i = 0; i < window.rank(); ++i) {
    const Dim first = counts_padding ? -window.pad_begin[i] : 0;
    const Dim past_end = counts_padding ? declared_pad_end[i] : 0;
    const bool is_whole = first == -window.pad_begin[i] && provably(is_at_most(window.pad_end[i], past_end));
    count = is_whole ? count * static_cast<double>(window.size[i])
                     : count * count_within(sum, window, i, first, x.dim(i + 2) + past_end);
  }
  return sum / cast(count, x.dtype());
}

Operators pooling_operators() {
  return {
      {"AveragePool", lower_average_pool},
      {"GlobalAveragePool", lower_global_average_pool},
      {"GlobalLpPool", lower_global_lp_pool},
      {"GlobalMaxPool", lower_global_max_pool},
      {"LpPool", lower_lp_pool},
      {"MaxPool", lower_max_pool},
  };
}

}  // namespace ingot::onnx
