#include "frontend/onnx/ops/taps.h"

#include "frontend/onnx/ops/idioms.h"
#include "ir/ops/blend.h"

namespace ingot::onnx {

std::vector<Tap> linear_taps(Value coordinate) {
  const Value below = unary(ScalarOp::floor, coordinate);
  return {{below, 1 - (coordinate - below)}, {below + 1, coordinate - below}};
}

std::vector<Tap> cubic_taps(Value coordinate, double a) {
  std::vector<Tap> taps;
  const Value below = unary(ScalarOp::floor, coordinate);
  for (const int offset : {-1, 0, 1, 2}) {
    // From the fraction, since far out the taps' positions round to one, and each would weigh 1.
    taps.push_back({below + offset, cubic_weight(unary(ScalarOp::abs, coordinate - below - offset), a)});
  }
  return taps;
}

Value cubic_weight(Value distance, double a) {
  const Value near = ((a + 2) * distance - (a + 3)) * square(distance) + 1;
  const Value far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
  return where(less_equal(distance, 1), near, where(less(distance, 2), far, 0));
}

Value clamped_index(Value position, const Dim& size) {
  return cast(clamp(position, 0, size_as(position.graph(), size - 1, position.dtype())), DType::i32);
}

Value unclamped_index(Value position, const Dim& size) {
  return cast(clamp(position, -1, size_as(position.graph(), size, position.dtype())), DType::i32);
}

Value blend(Value x, std::vector<AxisIndex> sources, std::span<const AxisTaps> axes, const Dims& shape) {
  if (axes.empty()) return to_float(gather(x, sources, shape));
  Value total;
  for (const Tap& tap : axes.front().taps) {
    sources[axes.front().axis] = tap.index;
    const Value part = blend(x, sources, axes.subspan(1), shape);
    const Value term = part * cast(tap.weight, part.dtype());
    total = total ? total + term : term;
  }
  return total;
}

// By selection, so that one kernel computes them all.
Tap stacked(const std::vector<Tap>& taps) {
  const Value first = taps.front().index;
  const Value number = align_at(iota(first.graph(), std::ssize(taps), DType::i32), 0, first.rank() + 1);
  Tap all = {unsqueeze(first, 0), taps.front().weight};
  for (int i = 1; i < std::ssize(taps); ++i)
    all = {select(equal(number, i), taps[i].index, all.index),
           select(equal(number, i), taps[i].weight, all.weight)};
  return all;
}

Tap only_tap(Value index) {
  return {unsqueeze(cast(index, DType::i32), 0), scalar(index.graph(), DType::f32, 1)};
}

Value blend_channels(Value table, const std::vector<Tap>& axes, const Dims& points) {
  if (!is_float(table.dtype()) || size_of(table.dtype()) == 1) table = to_float(table);
  Dims counts;
  Values positions;
  Values weights;
  for (const Tap& tap : axes) {
    const Dims shape = joined({counts.emplace_back(tap.index.dim(0))}, points);
    positions.push_back(broadcast_to(tap.index, shape));
    weights.push_back(broadcast_to(cast(tap.weight, arithmetic_type(table.dtype())), shape));
  }
  const auto by_tap = [](const Values& parts) {
    return merge_axes(concat(parts, 0), 1, parts.front().rank());
  };
  const Value sums = table.graph().emit(Blend(counts), {table, by_tap(positions), by_tap(weights)});
  return split_axis(sums, 0, points);
}

}  // namespace ingot::onnx
