// Elementwise arithmetic, comparison, logic and conversion.
#include <cmath>

#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {
namespace {

// Before opset 7, the second operand could be aligned at any axis of the first.
std::pair<Value, Value> operands(Call& call) {
  const Value a = call.input(0);
  const Value b = call.input(1);
  if (call.opset() >= 7) return {a, b};
  call.ignore("broadcast");
  if (!call.has("axis")) return {a, b};
  return {a, align_at(b, call.axis(a.rank()), a.rank())};
}

template <ScalarOp op>
Results lower_unary(Call& call) {
  return unary(op, call.input(0));
}

template <ScalarOp op>
Results lower_binary(Call& call) {
  const auto [a, b] = operands(call);
  return binary(op, a, b);
}

template <ScalarOp op>
Results lower_swapped(Call& call) {
  const auto [a, b] = operands(call);
  return binary(op, b, a);
}

Value combine_all(ScalarOp op, const Values& inputs) {
  Value result = inputs.front();
  for (std::size_t i = 1; i < inputs.size(); ++i) result = binary(op, result, inputs[i]);
  return result;
}

template <ScalarOp op>
Results lower_variadic(Call& call) {
  return combine_all(op, call.inputs());
}

Results lower_mean(Call& call) {
  // The sum may be beyond a narrow type that holds the mean.
  Values terms = call.inputs();
  for (Value& term : terms) term = widen(term);
  return cast(combine_all(ScalarOp::add, terms) / call.input_count(), call.input(0).dtype());
}

Results lower_erf(Call& call) {
  const Value x = call.input(0);
  return cast(unary(ScalarOp::erf, is_float(x.dtype()) ? x : to_float(x)), x.dtype());
}

Results lower_pow(Call& call) {
  const auto [base, exponent] = operands(call);
  const bool is_fractional = is_integer(base.dtype()) && is_float(exponent.dtype());
  DType dtype = is_fractional ? DType::f64 : base.dtype();
  if (exponent.dtype() != dtype) dtype = arithmetic_type(dtype);
  return cast(binary(ScalarOp::pow, cast(base, dtype), cast(exponent, dtype)), base.dtype());
}

Results lower_mod(Call& call) {
  const auto [a, b] = operands(call);
  return call.flag("fmod") ? binary(ScalarOp::rem, a, b) : modulo(a, b);
}

Results lower_sign(Call& call) {
  const Value x = call.input(0);
  const Value negative = is_float(x.dtype()) || is_signed(x.dtype()) ? where(less(x, 0), -1, x * 0) : x;
  return where(greater(x, 0), 1, negative);
}

Results lower_bit_shift(Call& call) {
  const bool left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return binary(left ? ScalarOp::shift_left : ScalarOp::shift_right, call.input(0), call.input(1));
}

Results lower_is_inf(Call& call) {
  const Value x = widen(call.input(0));
  Value found = full(call.graph(), x.shape(), DType::boolean, 0);
  if (call.flag("detect_positive", true)) found = equal(x, kInfinity);
  if (call.flag("detect_negative", true)) found = found | equal(x, -kInfinity);
  return found;
}

Results lower_clip(Call& call) {
  Value x = call.input(0);
  if (call.opset() < 11) {
    if (call.has("min")) x = maximum(x, call.real("min"));
    return call.has("max") ? minimum(x, call.real("max")) : x;
  }
  if (call.has_input(1)) x = maximum(x, as_scalar(call.input(1)));
  return call.has_input(2) ? minimum(x, as_scalar(call.input(2))) : x;
}

// A power of two, by the bits of an f32.
Value to_e8m0(Value x, std::string_view rounding, bool saturate) {
  constexpr int kMantissaBits = 23;
  constexpr double kUnit = 1 << kMantissaBits;
  const Value magnitude = unary(ScalarOp::abs, cast(x, DType::f32));
  const double carry = rounding == "up" ? kUnit - 1 : rounding == "nearest" ? kUnit / 2 : 0;
  const Value bits = bitcast(minimum(magnitude, largest_finite(DType::f32)), DType::i32);
  const Value power = bitcast((bits + carry) / kUnit * kUnit, DType::f32);
  const double largest = std::ldexp(1, 127);
  Value is_lost = is_nan(magnitude);
  if (!saturate) is_lost = is_lost | greater(power, largest) | equal(magnitude, 0);
  return cast(where(is_lost, std::nan(""), minimum(power, largest)), DType::f8e8m0);
}

Value convert(Call& call, DType to) {
  const Value x = call.input(0);
  const bool saturate = call.flag("saturate", true);
  const std::string_view rounding = call.choice("round_mode", {"up", "down", "nearest"});
  if (x.dtype() == to) return x;
  if (is_integer(to)) return cast_to_integer(x, to);
  if (to == DType::f8e8m0) return to_e8m0(x, rounding, saturate);
  if (!is_float(to) || bit_width(to) != 8 || !saturate) return cast(x, to);
  return cast(clamp(to_float(x), -largest_finite(to), largest_finite(to)), to);
}

}  // namespace

Operators arithmetic_operators() {
  return {
      {"Abs", lower_unary<ScalarOp::abs>},
      {"Acos", lower_unary<ScalarOp::acos>},
      {"Acosh", lower_unary<ScalarOp::acosh>},
      {"Add", lower_binary<ScalarOp::add>},
      {"And", lower_binary<ScalarOp::bit_and>},
      {"Asin", lower_unary<ScalarOp::asin>},
      {"Asinh", lower_unary<ScalarOp::asinh>},
      {"Atan", lower_unary<ScalarOp::atan>},
      {"Atanh", lower_unary<ScalarOp::atanh>},
      {"BitShift", lower_bit_shift},
      {"BitwiseAnd", lower_binary<ScalarOp::bit_and>},
      {"BitwiseNot", lower_unary<ScalarOp::bit_not>},
      {"BitwiseOr", lower_binary<ScalarOp::bit_or>},
      {"BitwiseXor", lower_binary<ScalarOp::bit_xor>},
      {"Cast", [](Call& call) -> Results { return convert(call, call.dtype("to")); }},
      {"CastLike", [](Call& call) -> Results { return convert(call, call.input(1).dtype()); }},
      {"Ceil", lower_unary<ScalarOp::ceil>},
      {"Clip", lower_clip},
      {"Cos", lower_unary<ScalarOp::cos>},
      {"Cosh", lower_unary<ScalarOp::cosh>},
      {"Div", lower_binary<ScalarOp::div>},
      {"Equal", lower_binary<ScalarOp::equal>},
      {"Erf", lower_erf},
      {"Exp", lower_unary<ScalarOp::exp>},
      {"Expm1", lower_unary<ScalarOp::expm1>},
      {"Floor", lower_unary<ScalarOp::floor>},
      {"Greater", lower_swapped<ScalarOp::less>},
      {"GreaterOrEqual", lower_swapped<ScalarOp::less_equal>},
      {"IsInf", lower_is_inf},
      {"IsNaN", [](Call& call) -> Results { return is_nan(call.input(0)); }},
      {"Less", lower_binary<ScalarOp::less>},
      {"LessOrEqual", lower_binary<ScalarOp::less_equal>},
      {"Log", lower_unary<ScalarOp::log>},
      {"Log1p", lower_unary<ScalarOp::log1p>},
      {"Max", lower_variadic<ScalarOp::max>},
      {"Mean", lower_mean},
      {"Min", lower_variadic<ScalarOp::min>},
      {"Mod", lower_mod},
      {"Mul", lower_binary<ScalarOp::mul>},
      {"Neg", lower_unary<ScalarOp::neg>},
      {"Not", lower_unary<ScalarOp::bit_not>},
      {"Or", lower_binary<ScalarOp::bit_or>},
      {"Pow", lower_pow},
      {"Reciprocal", [](Call& call) -> Results { return 1 / call.input(0); }},
      {"Round", lower_unary<ScalarOp::round>},
      {"Sigmoid", lower_unary<ScalarOp::sigmoid>},
      {"Sign", lower_sign},
      {"Sin", lower_unary<ScalarOp::sin>},
      {"Sinh", lower_unary<ScalarOp::sinh>},
      {"Sqrt", lower_unary<ScalarOp::sqrt>},
      {"Sub", lower_binary<ScalarOp::sub>},
      {"Sum", lower_variadic<ScalarOp::add>},
      {"Tan", lower_unary<ScalarOp::tan>},
      {"Tanh", lower_unary<ScalarOp::tanh>},
      {"Where", [](Call& call) -> Results { return select(call.input(0), call.input(1), call.input(2)); }},
      {"Xor", lower_binary<ScalarOp::bit_xor>},
  };
}

}  // namespace ingot::onnx
