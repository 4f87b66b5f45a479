#include "ir/ops/composites.h"

#include <limits>

#include "base/dtype.h"
#include "ir/build.h"

namespace ingot {
namespace {

double lowest_of(DType type) {
  if (!is_float(type)) return static_cast<double>(lowest_integer(type));
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const bool lacks_infinity =
      bit_width(type) <= 8 && decode_float(type, encode_float(type, -kInfinity)) != -kInfinity;
  return lacks_infinity ? -largest_finite(type) : -kInfinity;
}

// A pass for each axis reads the sum of the window's sides for each result, where one pass reads their
// product.
bool gains_from_separating(const Window& window) {
  constexpr double kReadsPerPass = 12;  // What storing and loading a tensor in between costs.
  double together = 1;
  double apart = 0;
  double results = 1;  // Of a pass, for each of the last.
  for (int axis = 0; axis < window.rank(); ++axis) {
    const auto side = static_cast<double>(window.size[axis]);
    together *= side;
    apart += results * (side + kReadsPerPass);
    results *= static_cast<double>(window.stride[axis]);
  }
  return apart < together;
}

Window along_one_axis(const Window& window, int axis) {
  const Sizes ones(window.rank(), 1);
  Window line{ones, ones, ones, Dims(window.rank(), 0), Dims(window.rank(), 0)};
  line.size[axis] = window.size[axis];
  line.stride[axis] = window.stride[axis];
  line.dilation[axis] = window.dilation[axis];
  line.pad_begin[axis] = window.pad_begin[axis];
  line.pad_end[axis] = window.pad_end[axis];
  return line;
}

}  // namespace

std::string Softmax::attributes() const { return fmt::format("axis={}", axis); }
std::vector<Type> Softmax::infer(const Values& inputs) const { return {inputs[0].type()}; }

Values Softmax::expand(const Values& inputs) const {
  const Value x = widened(inputs[0]);
  const Value powers = unary(ScalarOp::exp, x - reduce(ScalarOp::reduce_max, x, {axis}));
  return {cast(powers * (1 / reduce(ScalarOp::reduce_sum, powers, {axis})), inputs[0].dtype())};
}

std::string Pool::attributes() const {
  return fmt::format("{} {}", kind == Kind::max ? "max" : "sum", to_string(window));
}

std::vector<Type> Pool::infer(const Values& inputs) const {
  Type type = inputs[0].type();
  for (int i = 0; i < window.rank(); ++i) type.shape[2 + i] = window.output_size(i, type.shape[2 + i]);
  return {type};
}

Values Pool::expand(const Values& inputs) const {
  const Value x = inputs[0];
  if (gains_from_separating(window)) {
    Value pooled = x;
    for (int axis = window.rank() - 1; axis >= 0; --axis)
      pooled = Pool(kind, along_one_axis(window, axis)).expand({pooled})[0];
    return {pooled};
  }
  const double lowest = lowest_of(x.dtype());
  std::vector<int> window_axes;
  for (int i = 0; i < window.rank(); ++i) window_axes.push_back(x.rank() + i);
  const Value pooled = kind == Kind::max
                           ? reduce(ScalarOp::reduce_max, unfold(x, window, lowest), window_axes)
                           : reduce(ScalarOp::reduce_sum, unfold(x, window, 0), window_axes);
  return {reshape(pooled, infer(inputs)[0].shape)};
}

}  // namespace ingot
