#include "ir/scalar.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "base/dtype.h"
#include "base/error.h"

namespace ingot {
namespace {

using Unsigned = std::uint64_t;

bool is_real(DType type) { return type == DType::f32 || type == DType::f64; }
Element real_of(DType type, double value) {
  return {.real = type == DType::f32 ? static_cast<float>(value) : value};
}
Element truth(bool value) { return {.integer = value ? 1 : 0}; }

[[noreturn]] void undefined(ScalarOp op, DType type) {
  fail(Code::bad_type, "{} is not defined for {}", name_of(op), type);
}

double real_unary(ScalarOp op, double x) {
  switch (op) {
    case ScalarOp::neg: return -x;
    case ScalarOp::abs: return std::abs(x);
    case ScalarOp::floor: return std::floor(x);
    case ScalarOp::ceil: return std::ceil(x);
    case ScalarOp::round: return std::nearbyint(x);
    case ScalarOp::sqrt: return std::sqrt(x);
    case ScalarOp::exp: return std::exp(x);
    case ScalarOp::expm1: return std::expm1(x);
    case ScalarOp::log: return std::log(x);
    case ScalarOp::log1p: return std::log1p(x);
    case ScalarOp::sin: return std::sin(x);
    case ScalarOp::cos: return std::cos(x);
    case ScalarOp::tan: return std::tan(x);
    case ScalarOp::asin: return std::asin(x);
    case ScalarOp::acos: return std::acos(x);
    case ScalarOp::atan: return std::atan(x);
    case ScalarOp::sinh: return std::sinh(x);
    case ScalarOp::cosh: return std::cosh(x);
    case ScalarOp::tanh: return std::tanh(x);
    case ScalarOp::asinh: return std::asinh(x);
    case ScalarOp::acosh: return std::acosh(x);
    case ScalarOp::atanh: return std::atanh(x);
    case ScalarOp::erf: return std::erf(x);
    case ScalarOp::sigmoid: return 1 / (1 + std::exp(-x));
    case ScalarOp::silu: return x / (1 + std::exp(-x));
    case ScalarOp::gelu: return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case ScalarOp::gelu_tanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    default: undefined(op, DType::f32);
  }
}

double real_binary(ScalarOp op, double a, double b) {
  switch (op) {
    case ScalarOp::add: return a + b;
    case ScalarOp::sub: return a - b;
    case ScalarOp::mul: return a * b;
    case ScalarOp::div: return a / b;
    case ScalarOp::rem: return std::fmod(a, b);
    case ScalarOp::pow: return std::pow(a, b);
    case ScalarOp::min: return a < b || std::isnan(a) ? a : b;
    case ScalarOp::max: return a > b || std::isnan(a) ? a : b;
    default: undefined(op, DType::f32);
  }
}

bool integer_less(DType type, std::int64_t a, std::int64_t b) {
  return type == DType::u64 ? static_cast<Unsigned>(a) < static_cast<Unsigned>(b) : a < b;
}

Unsigned integer_power(DType type, std::int64_t base, std::int64_t exponent) {
  if (integer_less(type, exponent, 0) && base != 1 && base != -1) return 0;
  Unsigned result = 1;
  auto square = static_cast<Unsigned>(base);
  for (auto left = static_cast<Unsigned>(exponent); left != 0; left /= 2, square *= square) {
    if (left % 2 != 0) result *= square;
  }
  return result;
}

Unsigned integer_binary(ScalarOp op, DType type, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<Unsigned>(a);
  const auto y = static_cast<Unsigned>(b);
  const bool is_u64 = type == DType::u64;
  switch (op) {
    case ScalarOp::add: return x + y;
    case ScalarOp::sub: return x - y;
    case ScalarOp::mul: return x * y;
    case ScalarOp::div:
      if (b == 0) return 0;
      if (is_u64) return x / y;
      return b == -1 ? -x : a / b;
    case ScalarOp::rem:
      if (b == 0) return 0;
      if (is_u64) return x % y;
      return b == -1 ? 0 : a % b;
    case ScalarOp::pow: return integer_power(type, a, b);
    case ScalarOp::min: return integer_less(type, a, b) ? x : y;
    case ScalarOp::max: return integer_less(type, a, b) ? y : x;
    case ScalarOp::bit_and: return x & y;
    case ScalarOp::bit_or: return x | y;
    case ScalarOp::bit_xor: return x ^ y;
    case ScalarOp::shift_left: return y < 64 ? x << y : 0;
    case ScalarOp::shift_right:
      if (is_u64) return y < 64 ? x >> y : 0;
      return a >> (y < 64 ? y : 63);
    default: undefined(op, type);
  }
}

}  // namespace

Element apply_unary(ScalarOp op, DType type, Element x) {
  if (is_real(type)) return real_of(type, real_unary(op, x.real));
  if (op == ScalarOp::bit_not) return {.integer = wrap_integer(type, ~x.integer)};
  if (op != ScalarOp::neg && op != ScalarOp::abs) undefined(op, type);
  const bool negate = op == ScalarOp::neg || integer_less(type, x.integer, 0);
  return negate ? apply_binary(ScalarOp::sub, type, {.integer = 0}, x) : x;
}

Element apply_binary(ScalarOp op, DType type, Element a, Element b) {
  const bool real = is_real(type);
  switch (op) {
    case ScalarOp::equal: return truth(real ? a.real == b.real : a.integer == b.integer);
    case ScalarOp::less: return truth(real ? a.real < b.real : integer_less(type, a.integer, b.integer));
    case ScalarOp::less_equal:
      return truth(real ? a.real <= b.real : !integer_less(type, b.integer, a.integer));
    default: break;
  }
  if (real) return real_of(type, real_binary(op, a.real, b.real));
  return {.integer =
              wrap_integer(type, static_cast<std::int64_t>(integer_binary(op, type, a.integer, b.integer)))};
}

ScalarOp combiner_of(ScalarOp reduction) {
  switch (reduction) {
    case ScalarOp::reduce_sum: return ScalarOp::add;
    case ScalarOp::reduce_prod: return ScalarOp::mul;
    case ScalarOp::reduce_max: return ScalarOp::max;
    default: return ScalarOp::min;
  }
}

Element identity_of(ScalarOp reduction, DType type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const bool real = is_real(type);
  switch (reduction) {
    case ScalarOp::reduce_sum: return real ? Element{.real = 0} : Element{.integer = 0};
    case ScalarOp::reduce_prod: return real ? Element{.real = 1} : Element{.integer = 1};
    case ScalarOp::reduce_max:
      return real ? Element{.real = -kInfinity} : Element{.integer = lowest_integer(type)};
    default: return real ? Element{.real = kInfinity} : Element{.integer = highest_integer(type)};
  }
}

}  // namespace ingot
