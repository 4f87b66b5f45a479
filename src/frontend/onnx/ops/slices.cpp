// Operators that cut, join and pad.
#include <algorithm>

#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {
namespace {

// Exporters write "to the end" as a huge number. Taking it at its word would hide that the size is unchanged.
Dim clamp_bound(Graph& graph, const Dim& bound, const Dim& size, const Dim& lowest, const Dim& highest) {
  constexpr std::int64_t kHuge = 999'999'999;
  constexpr std::int64_t kBeyondAnySize = std::int64_t{1} << 56;
  if (bound.is_constant() && !size.is_constant() && (bound.value() >= kHuge || bound.value() <= -kHuge)) {
    const std::int64_t reach = std::abs(std::clamp(bound.value(), -kBeyondAnySize, kBeyondAnySize));
    if (reach < kBeyondAnySize) {
      graph.require(is_less(size, reach), "an axis of {} elements is longer than the slice expects", {size});
    }
    return bound.value() > 0 ? highest : lowest;
  }
  if (bound == 0 && lowest == 0 && highest == size) return 0;
  return select(is_less(bound, 0), max(bound + size, lowest), min(bound, highest));
}

Value slice_axis(Value x, int axis, const Dim& start, const Dim& end, Dim step) {
  Graph& graph = x.graph();
  const Dim& size = x.dim(axis);
  graph.require(1 - is_equal(step, 0), "the step of a slice is zero");
  step = max(min(step, INT32_MAX), -INT32_MAX);
  const Dim backwards = is_less(step, 0);
  const Dim first = clamp_bound(graph, start, size, 0, size - backwards);
  const Dim last = clamp_bound(graph, end, size, -backwards, size - backwards);
  const Dim count = max(select(backwards, ceil_div(first - last, -step), ceil_div(last - first, step)), 0);
  // Backwards through an empty axis, the clamped bounds would still be one apart.
  return slice(x, axis, first, select(backwards, min(count, size), count), step);
}

Results lower_slice(Call& call) {
  Value x = call.input(0);
  const bool has_attributes = call.opset() < 10;
  const Dims starts = has_attributes ? to_dims(call.integers("starts")) : call.dims(1);
  const Dims ends = has_attributes ? to_dims(call.integers("ends")) : call.dims(2);
  const Dims steps = call.has_input(4) ? call.dims(4) : Dims(starts.size(), 1);
  std::vector<int> axes = axis_range(0, std::min<int>(starts.size(), x.rank()));
  if (call.has_input(3)) axes = normalize_axes(call.constant_integers(3), x.rank());
  if (call.has("axes")) axes = normalize_axes(call.integers("axes"), x.rank());
  if (ends.size() != starts.size() || steps.size() != starts.size() || axes.size() != starts.size()) {
    fail(Code::bad_shape, "its starts, ends, axes and steps differ in number");
  }
  for (std::size_t i = 0; i < axes.size(); ++i) x = slice_axis(x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

Dims split_sizes(Call& call, const Dim& total) {
  if (call.has_input(1) && product(call.input(1).shape()) != 0) return call.sizes(1);
  if (call.has("split")) return to_dims(call.integers("split"));
  const int count = call.output_count();
  if (call.integer("num_outputs", count) != count)
    fail(Code::bad_model, "'num_outputs' is not its number of outputs");
  if (!call.has("num_outputs")) return Dims(count, floor_div(total, count));
  Dims sizes(count, ceil_div(total, count));
  sizes.back() = total - sizes.back() * (count - 1);
  return sizes;
}

Results lower_split(Call& call) {
  const Value x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  return split(x, axis, split_sizes(call, x.dim(axis)));
}

Results lower_concat(Call& call) {
  Values parts = call.inputs();
  // Exporters join an empty placeholder of any shape to real tensors.
  const auto is_empty = [](Value part) { return product(part.shape()) == 0; };
  if (std::ranges::any_of(
          parts, [](Value part) { return all_constant(part.shape()) && product(part.shape()) != 0; })) {
    std::erase_if(parts, is_empty);
  }
  const int axis = call.axis(parts.front().rank());
  return concat(std::move(parts), axis);
}

// Where each position of a padded axis reads. None is more than `farthest` outside.
Value mirrored_index(Value index, const Dim& size, const Dim& farthest, std::string_view mode) {
  Graph& graph = index.graph();
  const Value last = size_as(graph, size - 1, index.dtype());
  if (mode == "edge") return clamp(index, 0, last);
  if (mode == "wrap") return modulo(index, size_as(graph, size, index.dtype()));
  Value phase = unary(ScalarOp::abs, index);
  if (!provably(is_less(farthest, size))) phase = binary(ScalarOp::rem, phase, last * 2);
  return last - unary(ScalarOp::abs, last - phase);
}

Value pad_from_contents(Value x, const Dims& before, const Dims& after, std::string_view mode) {
  Graph& graph = x.graph();
  Dims shape = x.shape();
  std::vector<AxisIndex> sources = same_axes(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    // What a negative amount crops is not there to be copied.
    const Dim kept = x.dim(axis) + min(before[axis], 0) + min(after[axis], 0);
    shape[axis] = before[axis] + x.dim(axis) + after[axis];
    graph.require(either(is_less(0, kept), is_equal(shape[axis], 0)), "there are no elements to pad with");
    const Value position = positions(graph, shape[axis]);
    const auto number = [&](const Dim& size) { return size_as(graph, size, position.dtype()); };
    const Value index =
        mirrored_index(position - number(max(before[axis], 0)), kept, max(before[axis], after[axis]), mode);
    sources[axis] = align_at(index - number(min(before[axis], 0)), axis, x.rank());
  }
  return gather(x, sources, shape);
}

Results lower_pad(Call& call) {
  const Value x = call.input(0);
  const bool has_attributes = call.opset() < 11;
  const Dims amounts = has_attributes ? to_dims(call.integers("pads")) : call.dims(1);
  const std::vector<int> axes =
      call.has_input(3) ? normalize_axes(call.constant_integers(3), x.rank()) : axis_range(0, x.rank());
  if (amounts.size() != 2 * axes.size()) {
    fail(Code::bad_shape, "it has {} pads for {} axes, and needs two for each", amounts.size(), axes.size());
  }
  Dims before(x.rank());
  Dims after(x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = amounts[i];
    after[axes[i]] = amounts[axes.size() + i];
  }
  const Value fill = has_attributes ? scalar_like(x, call.real("value", 0)) : call.optional_input(2);
  const std::string_view mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode != "constant") return pad_from_contents(x, before, after, mode);
  return pad(x, before, after, fill && product(fill.shape()) != 0 ? as_scalar(fill) : Value());
}

Results lower_center_crop_pad(Call& call) {
  const Value x = call.input(0);
  const Dims shape = call.sizes(1);
  const std::vector<int> axes =
      call.has("axes") ? normalize_axes(call.integers("axes"), x.rank()) : axis_range(0, x.rank());
  if (shape.size() != axes.size())
    fail(Code::bad_shape, "it has {} sizes for {} axes", shape.size(), axes.size());
  Dims before(x.rank());
  Dims after(x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = shape[i] - x.dim(axes[i]);
    before[axes[i]] = select(is_less(growth, 0), -floor_div(-growth, 2), floor_div(growth, 2));
    after[axes[i]] = growth - before[axes[i]];
  }
  return pad(x, before, after);
}

}  // namespace

Operators slice_operators() {
  return {
      {"CenterCropPad", lower_center_crop_pad},
      {"Concat", lower_concat},
      {"Pad", lower_pad},
      {"Slice", lower_slice},
      {"Split", lower_split},
  };
}

}  // namespace ingot::onnx
