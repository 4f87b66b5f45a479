#include "frontend/onnx/ops/taps.h"

#include "frontend/onnx/ops/idioms.h"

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

Value blend(Value x, std::vector<AxisIndex> sources, std::span<const AxisTaps> axes, const Dims& shape,
            ScalarOp combine) {
  if (axes.empty()) return to_float(gather(x, sources, shape));
  Value total;
  for (const Tap& tap : axes.front().taps) {
    sources[axes.front().axis] = tap.index;
    const Value part = blend(x, sources, axes.subspan(1), shape, combine);
    const Value term = part * cast(tap.weight, part.dtype());
    total = total ? binary(combine, total, term) : term;
  }
  return total;
}

}  // namespace ingot::onnx
