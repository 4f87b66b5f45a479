// Sizes that a model computes in floats, as expressions.
#include <bit>
#include <cmath>

#include "base/dtype.h"
#include "frontend/onnx/shape_values.h"
#include "frontend/onnx/small_tensors.h"
#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/ops/map.h"
#include "ir/shorten.h"

namespace ingot::onnx {
namespace {

struct Fraction {
  Dim top;
  Dim bottom = 1;

  // Whether a float holds it without rounding, as long as the sizes are small enough for one.
  bool is_representable() const {
    return bottom.is_constant() && std::has_single_bit(static_cast<std::uint64_t>(bottom.value()));
  }
  bool is_power_of_two() const {
    return is_representable() && top.is_constant() &&
           std::has_single_bit(static_cast<std::uint64_t>(max(top, -top).value()));
  }
};

// One element. `bits` is its value; see ShapeOp. Where rounding cannot change its floor, it is also known as
// a fraction, from which more can be proved: floor(2 n * 0.5) is n.
struct FloatSize {
  Dim bits;
  std::optional<Fraction> exact;
};

using FloatSizes = std::vector<FloatSize>;

Dim bits_of(double value) { return std::bit_cast<std::int64_t>(value); }
Dim negated(const Dim& bits) { return real_operation(ShapeOp::real_mul, bits, bits_of(-1)); }
Dim floor_of(const Dim& bits) { return real_operation(ShapeOp::floor, bits); }
Dim ceiling_of(const Dim& bits) { return -floor_of(negated(bits)); }

FloatSize from_integer(const Dim& size) { return {real_operation(ShapeOp::to_real, size), Fraction{size}}; }

FloatSize from_number(double value) {
  constexpr double kLargest = 1 << 24;
  constexpr std::int64_t kLargestBottom = 4096;
  for (std::int64_t bottom = 1; bottom <= kLargestBottom && std::abs(value) < kLargest; bottom *= 2) {
    const double top = value * static_cast<double>(bottom);
    if (top == std::floor(top)) return {bits_of(value), Fraction{static_cast<std::int64_t>(top), bottom}};
  }
  return {bits_of(value)};
}

// A quotient of two exact floats never rounds up to an integer, but what is computed from it may.
std::optional<Fraction> apply_exactly(ScalarOp op, const Fraction& a, const Fraction& b) {
  switch (op) {
    case ScalarOp::neg: return Fraction{-a.top, a.bottom};
    case ScalarOp::floor: return Fraction{floor_div(a.top, a.bottom)};
    case ScalarOp::ceil: return Fraction{ceil_div(a.top, a.bottom)};
    default: break;
  }
  if (!a.is_representable() || !b.is_representable()) return std::nullopt;
  switch (op) {
    case ScalarOp::add: return Fraction{a.top * b.bottom + b.top * a.bottom, a.bottom * b.bottom};
    case ScalarOp::sub: return Fraction{a.top * b.bottom - b.top * a.bottom, a.bottom * b.bottom};
    case ScalarOp::div: return Fraction{a.top * b.bottom, a.bottom * b.top};
    default:
      if (!a.is_power_of_two() && !b.is_power_of_two()) return std::nullopt;
      return Fraction{a.top * b.top, a.bottom * b.bottom};
  }
}

std::optional<Dim> apply_to_bits(ScalarOp op, const Dim& a, const Dim& b) {
  switch (op) {
    case ScalarOp::neg: return negated(a);
    case ScalarOp::floor: return from_integer(floor_of(a)).bits;
    case ScalarOp::ceil: return from_integer(ceiling_of(a)).bits;
    case ScalarOp::add: return real_operation(ShapeOp::real_add, a, b);
    case ScalarOp::sub: return real_operation(ShapeOp::real_add, a, negated(b));
    case ScalarOp::mul: return real_operation(ShapeOp::real_mul, a, b);
    case ScalarOp::div: return real_operation(ShapeOp::real_div, a, b);
    default: return std::nullopt;
  }
}

std::optional<FloatSize> apply_to_sizes(ScalarOp op, DType type, const FloatSize& a, const FloatSize& b) {
  FloatSize result = a;
  if (op != ScalarOp::load && op != ScalarOp::cast) {
    const std::optional<Dim> bits = apply_to_bits(op, a.bits, b.bits);
    if (!bits || is_long(*bits)) return std::nullopt;
    result = {*bits, a.exact && b.exact ? apply_exactly(op, *a.exact, *b.exact) : std::nullopt};
  }
  if (type == DType::f32) result.bits = real_operation(ShapeOp::to_f32, result.bits);
  const auto is_modest = [](const Dim& bottom) {
    return bottom != 0 && std::abs(bottom.typical()) < INT32_MAX;
  };
  if (result.exact && !is_modest(result.exact->bottom)) result.exact.reset();
  return result;
}

// Runs an operation that only moves elements on their positions, and looks those up.
FloatSizes moved_by(const Node& node, const std::vector<FloatSizes>& inputs) {
  FloatSizes all;
  Values numbered;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Dims positions;
    for (const FloatSize& element : inputs[i]) {
      positions.emplace_back(std::ssize(all));
      all.push_back(element);
    }
    numbered.push_back(dim_tensor(*node.graph, positions, values_of(node.inputs[i].shape())));
  }
  FloatSizes result;
  for (const Dim& position : dims_in(node.graph->add(node.op, numbered).front()))
    result.push_back(all[position.value()]);
  return result;
}

std::optional<FloatSizes> float_sizes_in(Value value, int& visits) {
  if (++visits > kMaxVisits || !is_small(value) || value.dtype() != arithmetic_type(value.dtype()))
    return std::nullopt;
  FloatSizes result;
  if (!is_float(value.dtype())) {
    const std::optional<Dims> known = known_dims(value);
    if (!known) return std::nullopt;
    for (const Dim& size : *known) result.push_back(from_integer(size));
    return result;
  }
  if (value.is_constant()) {
    for (const double number : evaluate_constant(value).reals()) result.push_back(from_number(number));
    return result;
  }

  const Node& node = *value.node;
  const Map* map = node.as<Map>();
  // The builder's own Maps apply one instruction to all their inputs, in order.
  const bool is_one_step =
      map != nullptr && map->program.code.size() <= node.inputs.size() + 1 && !node.inputs.empty();
  if (!is_one_step && !only_moves(node)) return std::nullopt;
  std::vector<FloatSizes> inputs;
  for (const Value input : node.inputs) {
    std::optional<FloatSizes> elements = float_sizes_in(input, visits);
    if (!elements || (is_one_step && input.shape() != value.shape())) return std::nullopt;
    inputs.push_back(std::move(*elements));
  }
  if (!is_one_step) return moved_by(node, inputs);
  for (std::size_t i = 0; i < inputs.front().size(); ++i) {
    const std::optional<FloatSize> element =
        apply_to_sizes(map->program.code.back().op, value.dtype(), inputs.front()[i], inputs.back()[i]);
    if (!element) return std::nullopt;
    result.push_back(*element);
  }
  return result;
}

Dim truncated(Graph& graph, const FloatSize& size) {
  const Dim down = floor_of(size.bits);
  const Dim rounded = provably(is_at_most(0, down)) ? down : max(down, 0) + min(ceiling_of(size.bits), 0);
  if (!size.exact) return rounded;
  const Dim exact =
      dims_in(dim_scalar(graph, size.exact->top) / dim_scalar(graph, size.exact->bottom)).front();
  graph.require(is_equal(exact, rounded),
                "the model computes a size of {} in floats, which are too coarse for it and make it {}; "
                "export the model with integer arithmetic on that size",
                {exact, rounded});
  return exact;
}

}  // namespace

Value cast_to_integer(Value x, DType to) {
  int visits = 0;
  const bool is_candidate = is_float(x.dtype()) && !x.is_constant();
  const std::optional<FloatSizes> sizes = is_candidate ? float_sizes_in(x, visits) : std::nullopt;
  if (!sizes) return cast(x, to);
  Dims integers;
  for (const FloatSize& size : *sizes) integers.push_back(truncated(x.graph(), size));
  return cast(dim_tensor(x.graph(), integers, values_of(x.shape())), to);
}

}  // namespace ingot::onnx
