// Operators that interpolate at positions given by a tensor.
#include "base/math.h"
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/taps.h"
#include "frontend/onnx/ops/windows.h"

namespace ingot::onnx {
namespace {

// The number of taps doubles with each axis.
constexpr int kMaxSampledAxes = 4;
// From here on, reading the channels of a pixel together repays putting them last.
constexpr int kManyChannels = 8;

void check_sampled_axes(int count) {
  if (count > kMaxSampledAxes)
    fail(Code::unsupported, "it samples {} axes; the limit is {}", count, kMaxSampledAxes);
}

// Folds a coordinate into [low, high], as between two mirrors.
Value reflect(Value x, Value low, Value high) {
  const Value span = high - low;
  const Value phase = binary(ScalarOp::rem, unary(ScalarOp::abs, x - low), span * 2);
  return where(greater(span, 0), high - unary(ScalarOp::abs, span - phase), low);
}

Results lower_grid_sample(Call& call) {
  const Value x = call.input_of_min_rank(0, 3);
  const int rank = x.rank() - 2;
  check_sampled_axes(rank);
  Value grid = expect_size(to_float(call.input_of_rank(1, x.rank())), -1, rank, "the grid's last axis");
  grid = expect_size(grid, 0, x.dim(0), "the grid's batch");
  const Dims points = sizes_of(grid, 0, rank + 1);
  const bool has_few_channels = provably(is_less(x.dim(1), kManyChannels));
  if (has_few_channels) grid = unsqueeze(grid, 1);
  const std::string_view mode = call.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const double margin = call.flag("align_corners") ? 0 : 0.5;

  std::vector<AxisTaps> axes;
  for (int i = 0; i < rank; ++i) {
    const Dim& size = x.dim(i + 2);
    const Value low = scalar_like(grid, -margin);
    const Value high = size_as(call.graph(), size - 1, grid.dtype()) + margin;
    const auto fold = [&](Value position) {
      return padding == "reflection" ? reflect(position, low, high) : position;
    };
    // The grid lists the last axis first.
    const Value position = (pick(grid, grid.rank() - 1, rank - 1 - i) + 1) * 0.5 * (high - low) + low;
    std::vector<Tap> taps = {{unary(ScalarOp::round, fold(position)), scalar_like(grid, 1)}};
    if (mode.ends_with("linear")) taps = linear_taps(fold(position));
    if (mode.ends_with("cubic")) {
      taps = cubic_taps(position, -0.75);
      for (Tap& tap : taps) tap.index = fold(tap.index);
    }
    for (Tap& tap : taps)
      tap.index = padding == "zeros" ? unclamped_index(tap.index, size) : clamped_index(tap.index, size);
    axes.push_back({i + 2, std::move(taps)});
  }
  if (has_few_channels) {
    const Dims shape = joined(sizes_of(x, 0, 2), sizes_of(grid, 2, rank + 2));
    return cast(blend(x, same_axes(x.rank()), axes, shape), x.dtype());
  }
  std::vector<Tap> table_axes = {only_tap(coordinate(call.graph(), points, 0, DType::i32))};
  for (const AxisTaps& axis : axes) table_axes.push_back(stacked(axis.taps));
  return cast(move_axis(blend_channels(move_axis(x, 1, -1), table_axes, points), -1, 1), x.dtype());
}

Results lower_affine_grid(Call& call) {
  Graph& graph = call.graph();
  const Value theta = to_float(call.input_of_rank(0, 3));
  const Dims size = call.sizes(1);
  if (size.size() != 4 && size.size() != 5) fail(Code::bad_shape, "its size must have 4 or 5 elements");
  const int rank = static_cast<int>(size.size()) - 2;
  const bool aligns_corners = call.flag("align_corners");
  const Value matrix =
      expect_size(expect_size(theta, 1, rank, "theta's height"), 2, rank + 1, "theta's width");
  // The few coordinates of each point share an axis with the points of a line, which makes that one long.
  const Value number = iota(graph, size.back() * rank, DType::i32);
  const auto column = [&](int index) {
    const Value along_line =
        take(pick(matrix, 2, index), 1, binary(ScalarOp::rem, number, scalar_like(number, rank)));
    return split_axis(along_line, 1, joined(Dims(rank - 1, 1), {number.dim(0)}));
  };
  Value grid = column(rank);
  for (int i = 0; i < rank; ++i) {
    const Dim& count = size[i + 2];
    const Value doubled =
        (i == rank - 1 ? cast(number / rank, theta.dtype()) : iota(graph, count, theta.dtype())) * 2;
    const Value position = aligns_corners ? doubled / size_as(graph, max(count - 1, 1), theta.dtype())
                                          : (doubled + 1) / size_as(graph, count, theta.dtype());
    grid = grid + align_at(position - 1, i + 1, rank + 1) * column(rank - 1 - i);
  }
  return cast(split_axis(grid, rank, {size.back(), rank}), call.input(0).dtype());
}

// The largest of a tensor of counts, as a size.
Dim largest_count(Value counts) {
  const Value flat = cast(merge_axes(counts, 0, counts.rank()), DType::i64);
  return sizes_in(maximum(reduce(ScalarOp::reduce_max, flat, {0}), 1)).front();
}

// ONNX defines the maximum over the weighted taps, not over the interpolated values. A position of -1 reads
// zero, and one below that is no sample. Works on [taps down, taps across, regions, rows, columns, channels].
Value largest_tap(Value table, const std::vector<Tap>& axes, const Dims& points) {
  const auto down = [](Value x) { return unsqueeze(unsqueeze(x, 1), -1); };
  const auto across = [](Value x) { return unsqueeze(x, -1); };
  const Value y = down(axes[1].index);
  const Value x = across(axes[2].index);
  const Dims shape = joined(joined({y.dim(0), x.dim(0)}, points), {table.dim(3)});
  const Value elements = to_float(gather(table, {across(axes[0].index), y, x, 5}, shape));
  const Value terms = elements * cast(down(axes[1].weight) * across(axes[2].weight), elements.dtype());
  const Value largest =
      reduce(ScalarOp::reduce_max, where(less(minimum(y, x), -1), -kInfinity, terms), {0, 1});
  return reshape(where(equal(largest, -kInfinity), 0, largest), joined(points, {table.dim(3)}));
}

// The taps are [2 * samples, regions, rows, columns].
Results lower_roi_align(Call& call) {
  Graph& graph = call.graph();
  const Value x = call.input_of_rank(0, 4);
  const Value regions = expect_size(to_float(call.input_of_rank(1, 2)), 1, 4, "a region");
  const DType real = regions.dtype();
  const bool is_centred =
      call.opset() >= 16 &&
      call.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Value corners = regions * call.real("spatial_scale", 1) - (is_centred ? 0.5 : 0);
  const std::int64_t ratio = per_axis(call, "sampling_ratio", 1, 0).front();
  const bool averages = call.choice("mode", {"avg", "max"}) == "avg";
  const Dims points = {regions.dim(0), per_axis(call, "output_height", 1, 1).front(),
                       per_axis(call, "output_width", 1, 1).front()};

  std::vector<Tap> axes = {only_tap(align_at(checked_id(call.input_of_rank(2, 1), x.dim(0)), 0, 3))};
  for (int i = 0; i < 2; ++i) {
    const Dim& size = x.dim(2 + i);
    const Value start = align_at(pick(corners, 1, 1 - i), 0, 3);
    const Value extent = align_at(pick(corners, 1, 3 - i), 0, 3) - start;
    const Value bin = (is_centred ? extent : maximum(extent, 1)) / size_as(graph, points[1 + i], real);
    const Value samples = ratio > 0 ? size_as(graph, ratio, real) : unary(ScalarOp::ceil, bin);
    const Dim most_samples = ratio > 0 ? ratio : largest_count(samples);
    // A kernel cannot be cancelled.
    if (ratio <= 0) {
      graph.require(is_at_most(most_samples, 4 * size + 256),
                    "a region is far larger than the picture: one bin spans {} elements of an axis of {}",
                    {most_samples, size});
    }
    // Each sample has a tap on either side.
    const Value number = align_at(iota(graph, 2 * most_samples, real), 0, 4);
    const Value sample = unary(ScalarOp::floor, number * 0.5);
    const Value side = number - sample * 2;
    const Value position =
        start + coordinate(graph, points, 1 + i, real) * bin + (sample + 0.5) * bin / samples;
    const Value limit = size_as(graph, size, real);
    const Value is_near = greater_equal(position, -1) & less_equal(position, limit);
    const std::vector<Tap> taps = linear_taps(clamp(position, 0, limit - 1));
    const Value index = where(is_near, clamped_index(taps[0].index + side, size), -1);
    const Value weight = where(is_near, where(equal(side, 0), taps[0].weight, taps[1].weight), 0);
    axes.push_back(
        {where(less(sample, samples), index, -2), averages ? weight / maximum(samples, 1) : weight});
  }
  const Value table = move_axis(x, 1, -1);
  return cast(
      move_axis(averages ? blend_channels(table, axes, points) : largest_tap(table, axes, points), -1, 1),
      x.dtype());
}

Results lower_max_roi_pool(Call& call) {
  Graph& graph = call.graph();
  constexpr int kRank = 6;
  const Value x = call.input_of_rank(0, 4);
  const Value regions = expect_size(cast(call.input_of_rank(1, 2), DType::f32), 1, 5, "a region");
  const Value scaled = regions * call.real("spatial_scale", 1);
  const Value magnitude = unary(ScalarOp::floor, unary(ScalarOp::abs, scaled) + 0.5);
  const Value corners = where(less(scaled, 0), -magnitude, magnitude);
  const Sizes bins = per_axis(call, "pooled_shape", 2, 1);
  Dims shape = {regions.dim(0), x.dim(1), bins[0], bins[1], 1, 1};

  std::vector<AxisIndex> sources = {
      align_at(checked_id(cast(pick(regions, 1, 0), DType::i64), x.dim(0)), 0, kRank), 1};
  Value is_member = scalar(graph, DType::boolean, 1);
  for (int i = 0; i < 2; ++i) {
    const Value start = align_at(pick(corners, 1, 2 - i), 0, kRank);
    const Value bin =
        maximum(align_at(pick(corners, 1, 4 - i), 0, kRank) - start + 1, 1) / static_cast<double>(bins[i]);
    const Value number = coordinate(graph, shape, 2 + i, DType::f32);
    const Value limit = size_as(graph, x.dim(2 + i), DType::f32);
    const Value first = clamp(unary(ScalarOp::floor, number * bin) + start, 0, limit);
    const Value last = clamp(unary(ScalarOp::ceil, (number + 1) * bin) + start, 0, limit);
    shape[4 + i] = largest_count(last - first);
    const Value position = first + coordinate(graph, shape, 4 + i, DType::f32);
    sources.emplace_back(cast(position, DType::i32));
    is_member = is_member & less(position, last);
  }
  const Value pooled =
      reduce(ScalarOp::reduce_max, where(is_member, gather(x, sources, shape), -kInfinity), {4, 5});
  return merge_axes(where(equal(pooled, -kInfinity), 0, pooled), 3, kRank);
}

// Samples [batch, output..., taps, offset groups, channels], and multiplies that by the filters.
Results lower_deform_conv(Call& call) {
  Graph& graph = call.graph();
  const Value weights = call.input(1);
  const Window window = explicit_window(call, filter_size(call, weights));
  const Value x = call.input_of_rank(0, weights.rank());
  const int rank = window.rank();
  check_sampled_axes(rank);
  const std::int64_t groups = per_axis(call, "group", 1, 1).front();
  const std::int64_t offset_groups = per_axis(call, "offset_group", 1, 1).front();
  const std::int64_t tap_count = product(window.size);
  Dims output;
  for (int i = 0; i < rank; ++i) output.push_back(window.output_size(i, x.dim(i + 2)));
  const Dims points = joined(joined({x.dim(0)}, output), {tap_count, offset_groups});
  // [batch, (offset groups, taps, parts), output...] -> [points..., parts]
  const auto by_point = [&](Value given, int parts) {
    const Value split = reshape(to_float(given), joined({x.dim(0), offset_groups, tap_count, parts}, output));
    std::vector<int> order = axis_range(4, 4 + rank);
    order.insert(order.begin(), 0);
    order.insert(order.end(), {2, 1, 3});
    return transpose(split, order);
  };
  const Value offsets = by_point(call.input(2), rank);
  const auto along = [&](int axis) { return coordinate(graph, points, axis, DType::i32); };

  std::vector<Tap> axes = {only_tap(along(0))};
  if (call.has_input(4)) axes[0].weight = squeeze(by_point(call.input(4), 1), -1);
  for (int i = 0; i < rank; ++i) {
    const auto number = [&](const Dim& size) { return size_as(graph, size, DType::i32); };
    const Value tap =
        binary(ScalarOp::rem, along(rank + 1) / number(product(std::span(window.size).subspan(i + 1))),
               number(window.size[i]));
    const Value regular = along(1 + i) * number(window.stride[i]) + tap * number(window.dilation[i]) -
                          number(window.pad_begin[i]);
    std::vector<Tap> taps = linear_taps(cast(regular, offsets.dtype()) + pick(offsets, rank + 3, i));
    for (Tap& corner : taps) corner.index = unclamped_index(corner.index, x.dim(i + 2));
    axes.push_back(stacked(taps));
  }
  axes.push_back(only_tap(along(rank + 2)));
  const Value table =
      split_axis(move_axis(x, 1, -1), rank + 1, {offset_groups, floor_div(x.dim(1), offset_groups)});
  const Value samples = cast(blend_channels(table, axes, points), x.dtype());

  // [groups, pixels, (taps, channels)] x [groups, (taps, channels), filters]
  const Dim pixels = x.dim(0) * product(output);
  const Dim& channels = weights.dim(1);
  const Value left = transpose(reshape(samples, {pixels, tap_count, groups, channels}), {2, 0, 1, 3});
  const Value right = transpose(
      reshape(weights, {groups, floor_div(weights.dim(0), groups), channels, tap_count}), {0, 3, 2, 1});
  const Value sums = transpose(matmul(merge_axes(left, 2, 4), merge_axes(right, 1, 3)), {1, 0, 2});
  const Value y = move_axis(reshape(sums, joined(joined({x.dim(0)}, output), {weights.dim(0)})), -1, 1);
  return call.has_input(3) ? y + align_at(call.input_of_rank(3, 1), 1, y.rank()) : y;
}

}  // namespace

Operators sampling_operators() {
  return {
      {"AffineGrid", lower_affine_grid},
      {"DeformConv", lower_deform_conv, "Up to 4 spatial axes."},
      {"GridSample", lower_grid_sample, "Up to 4 spatial axes."},
      {"MaxRoiPool", lower_max_roi_pool},
      {"RoiAlign", lower_roi_align},
  };
}

}  // namespace ingot::onnx
