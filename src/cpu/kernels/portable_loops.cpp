#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "base/dtype.h"
#include "cpu/kernels/loops.h"
#include "cpu/kernels/scalar.h"

namespace ingot::cpu {
namespace {

using std::int32_t;
using std::int64_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

template <class T, auto Function>
void unary(const LoopCall& call) {
  using Result = decltype(Function(T()));
  const int64_t columns = call.columns;
  for (int64_t row = 0; row < call.rows; ++row) {
    const T* x = call.arguments[0].row<T>(row);
    auto* result = call.result.row<Result>(row);
    for (int64_t i = 0; i < columns; ++i) result[i] = Function(x[i]);
  }
}

template <class T, auto Function>
void binary(const LoopCall& call) {
  using Result = decltype(Function(T(), T()));
  const Tile a = call.arguments[0];
  const Tile b = call.arguments[1];
  for (int64_t row = 0; row < call.rows; ++row) {
    auto* result = call.result.row<Result>(row);
    for (int64_t i = 0; i < call.columns; ++i) {
      result[i] = Function(a.row<T>(row)[i * a.column_stride], b.row<T>(row)[i * b.column_stride]);
    }
  }
}

template <class T>
void select(const LoopCall& call) {
  const auto [condition, if_true, if_false] = call.arguments;
  for (int64_t row = 0; row < call.rows; ++row) {
    T* result = call.result.row<T>(row);
    for (int64_t i = 0; i < call.columns; ++i) {
      const T a = if_true.row<T>(row)[i * if_true.column_stride];
      const T b = if_false.row<T>(row)[i * if_false.column_stride];
      result[i] = condition.row<int32_t>(row)[i * condition.column_stride] != 0 ? a : b;
    }
  }
}

template <auto Function>
void ternary(const LoopCall& call) {
  const auto [a, b, c] = call.arguments;
  for (int64_t row = 0; row < call.rows; ++row) {
    auto* result = call.result.row<decltype(Function(0, 0, 0))>(row);
    for (int64_t i = 0; i < call.columns; ++i) {
      result[i] = Function(a.row<float>(row)[i * a.column_stride], b.row<float>(row)[i * b.column_stride],
                           c.row<float>(row)[i * c.column_stride]);
    }
  }
}

float multiply_add(float a, float b, float c) { return a * b + c; }
float clamp(float x, float low, float high) { return scalar::min(scalar::max(x, low), high); }
int32_t saturate(float x, float low, float high) {
  return scalar::cast<int32_t>(std::nearbyint(clamp(x, low, high)));
}

// In short runs, so that a sum rounds little.
template <class T, auto Combine>
T combine_all(const T* x, int64_t count, int64_t stride) {
  constexpr int64_t kRun = 64;
  T total = T();
  for (int64_t first = 0; first < count; first += kRun) {
    T run = x[first * stride];
    for (int64_t i = first + 1; i < std::min(count, first + kRun); ++i) run = Combine(run, x[i * stride]);
    total = first == 0 ? run : Combine(total, run);
  }
  return total;
}

template <class T, auto Combine>
void reduce(const LoopCall& call) {
  const Tile x = call.arguments[0];
  if (call.result.column_stride == 0) {
    for (int64_t row = 0; row < call.rows; ++row) {
      T* result = call.result.row<T>(row);
      *result = Combine(*result, combine_all<T, Combine>(x.row<T>(row), call.columns, 1));
    }
  } else {
    T* result = call.result.row<T>(0);
    for (int64_t i = 0; i < call.columns; ++i) {
      result[i] = Combine(result[i], combine_all<T, Combine>(x.row<T>(0) + i, call.rows, x.row_stride));
    }
  }
}

template <class Bits>
void decode(const LoopCall& call) {
  for (int64_t row = 0; row < call.rows; ++row) {
    const Bits* bits = call.arguments[0].row<Bits>(row);
    auto* result = call.result.row<float>(row);
    for (int64_t i = 0; i < call.columns; ++i) result[i] = decode_float(call.small_float, bits[i]);
  }
}

template <class Bits>
void encode(const LoopCall& call) {
  for (int64_t row = 0; row < call.rows; ++row) {
    const float* x = call.arguments[0].row<float>(row);
    auto* result = call.result.row<Bits>(row);
    for (int64_t i = 0; i < call.columns; ++i) {
      result[i] = static_cast<Bits>(encode_float(call.small_float, x[i]));
    }
  }
}

float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t to_bf16(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  const uint32_t rounded = bits + 0x7fff + ((bits >> 16) & 1);
  const uint32_t quiet_nan = bits | 0x400000;
  return static_cast<uint16_t>((std::isnan(x) ? quiet_nan : rounded) >> 16);
}

// Functions of the standard library are overloaded, and have no address of their own.
template <class T>
struct Functions {
  static T floor(T x) { return std::floor(x); }
  static T ceil(T x) { return std::ceil(x); }
  static T round(T x) { return std::nearbyint(x); }
  static T sqrt(T x) { return std::sqrt(x); }
  static T exp(T x) { return std::exp(x); }
  static T expm1(T x) { return std::expm1(x); }
  static T log(T x) { return std::log(x); }
  static T log1p(T x) { return std::log1p(x); }
  static T sin(T x) { return std::sin(x); }
  static T cos(T x) { return std::cos(x); }
  static T tan(T x) { return std::tan(x); }
  static T asin(T x) { return std::asin(x); }
  static T acos(T x) { return std::acos(x); }
  static T atan(T x) { return std::atan(x); }
  static T sinh(T x) { return std::sinh(x); }
  static T cosh(T x) { return std::cosh(x); }
  static T tanh(T x) { return std::tanh(x); }
  static T asinh(T x) { return std::asinh(x); }
  static T acosh(T x) { return std::acosh(x); }
  static T atanh(T x) { return std::atanh(x); }
  static T erf(T x) { return std::erf(x); }
  static T sigmoid(T x) { return 1 / (1 + std::exp(-x)); }
  static T silu(T x) { return x * sigmoid(x); }
  static T gelu(T x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<T>); }
  static T gelu_tanh(T x) { return x * sigmoid(T(1.5957691216057308) * (x + T(0.044715) * x * x * x)); }
};

template <class T>
void add_common_loops(LoopTable& table, Lane lane) {
  using enum Operation;
  table.set(to_f32, lane, unary<T, scalar::cast<float, T>>);
  table.set(to_f64, lane, unary<T, scalar::cast<double, T>>);
  table.set(to_i32, lane, unary<T, scalar::cast<int32_t, T>>);
  table.set(to_i64, lane, unary<T, scalar::cast<int64_t, T>>);
  table.set(to_u64, lane, unary<T, scalar::cast<uint64_t, T>>);
  table.set(neg, lane, unary<T, scalar::neg<T>>);
  table.set(abs, lane, unary<T, scalar::abs<T>>);
  table.set(add, lane, binary<T, scalar::add<T>>);
  table.set(sub, lane, binary<T, scalar::sub<T>>);
  table.set(mul, lane, binary<T, scalar::mul<T>>);
  table.set(min, lane, binary<T, scalar::min<T>>);
  table.set(max, lane, binary<T, scalar::max<T>>);
  table.set(equal, lane, binary<T, scalar::equal<T>>);
  table.set(less, lane, binary<T, scalar::less<T>>);
  table.set(less_equal, lane, binary<T, scalar::less_equal<T>>);
  table.set(div, lane, binary<T, scalar::div<T>>);
  table.set(rem, lane, binary<T, scalar::rem<T>>);
  table.set(pow, lane, binary<T, scalar::pow<T>>);
  table.set(select, lane, cpu::select<T>);
  table.set(reduce_sum, lane, reduce<T, scalar::add<T>>);
  table.set(reduce_prod, lane, reduce<T, scalar::mul<T>>);
  table.set(reduce_max, lane, reduce<T, scalar::max<T>>);
  table.set(reduce_min, lane, reduce<T, scalar::min<T>>);
}

template <class T>
void add_float_loops(LoopTable& table, Lane lane) {
  using enum Operation;
  using F = Functions<T>;
  add_common_loops<T>(table, lane);
  table.set(floor, lane, unary<T, F::floor>);
  table.set(ceil, lane, unary<T, F::ceil>);
  table.set(round, lane, unary<T, F::round>);
  table.set(sqrt, lane, unary<T, F::sqrt>);
  table.set(exp, lane, unary<T, F::exp>);
  table.set(expm1, lane, unary<T, F::expm1>);
  table.set(log, lane, unary<T, F::log>);
  table.set(log1p, lane, unary<T, F::log1p>);
  table.set(sin, lane, unary<T, F::sin>);
  table.set(cos, lane, unary<T, F::cos>);
  table.set(tan, lane, unary<T, F::tan>);
  table.set(asin, lane, unary<T, F::asin>);
  table.set(acos, lane, unary<T, F::acos>);
  table.set(atan, lane, unary<T, F::atan>);
  table.set(sinh, lane, unary<T, F::sinh>);
  table.set(cosh, lane, unary<T, F::cosh>);
  table.set(tanh, lane, unary<T, F::tanh>);
  table.set(asinh, lane, unary<T, F::asinh>);
  table.set(acosh, lane, unary<T, F::acosh>);
  table.set(atanh, lane, unary<T, F::atanh>);
  table.set(erf, lane, unary<T, F::erf>);
  table.set(sigmoid, lane, unary<T, F::sigmoid>);
  table.set(silu, lane, unary<T, F::silu>);
  table.set(gelu, lane, unary<T, F::gelu>);
  table.set(gelu_tanh, lane, unary<T, F::gelu_tanh>);
}

template <class T>
void add_integer_loops(LoopTable& table, Lane lane) {
  using enum Operation;
  add_common_loops<T>(table, lane);
  table.set(bit_and, lane, binary<T, scalar::bit_and<T>>);
  table.set(bit_or, lane, binary<T, scalar::bit_or<T>>);
  table.set(bit_xor, lane, binary<T, scalar::bit_xor<T>>);
  table.set(shift_left, lane, binary<T, scalar::shift_left<T>>);
  table.set(shift_right, lane, binary<T, scalar::shift_right<T>>);
}

void add_logic_loops(LoopTable& table) {
  table.set(Operation::min, Lane::u8, binary<uint8_t, scalar::min<uint8_t>>);
  table.set(Operation::bit_and, Lane::u8, binary<uint8_t, scalar::bit_and<uint8_t>>);
  table.set(Operation::bit_or, Lane::u8, binary<uint8_t, scalar::bit_or<uint8_t>>);
  table.set(Operation::bit_xor, Lane::u8, binary<uint8_t, scalar::bit_xor<uint8_t>>);
}

void add_storage_loops(LoopTable& table) {
  using enum Operation;
  table.set(from_i8, Lane::i32, unary<std::int8_t, scalar::cast<int32_t, std::int8_t>>);
  table.set(from_u8, Lane::i32, unary<uint8_t, scalar::cast<int32_t, uint8_t>>);
  table.set(from_i16, Lane::i32, unary<std::int16_t, scalar::cast<int32_t, std::int16_t>>);
  table.set(from_u16, Lane::i32, unary<uint16_t, scalar::cast<int32_t, uint16_t>>);
  table.set(from_u32, Lane::i64, unary<uint32_t, scalar::cast<int64_t, uint32_t>>);
  table.set(to_8_bits, Lane::i32, unary<int32_t, scalar::cast<uint8_t, int32_t>>);
  table.set(to_16_bits, Lane::i32, unary<int32_t, scalar::cast<uint16_t, int32_t>>);
  table.set(from_f16, Lane::f32, decode<uint16_t>);
  table.set(to_f16, Lane::f32, encode<uint16_t>);
  table.set(from_bf16, Lane::f32, unary<uint16_t, cpu::from_bf16>);
  table.set(to_bf16, Lane::f32, unary<float, cpu::to_bf16>);
  table.set(from_small_float, Lane::f32, decode<uint8_t>);
  table.set(to_small_float, Lane::f32, encode<uint8_t>);
}

}  // namespace

LoopTable portable_loops() {
  LoopTable table;
  add_float_loops<float>(table, Lane::f32);
  add_float_loops<double>(table, Lane::f64);
  add_integer_loops<int32_t>(table, Lane::i32);
  add_integer_loops<int64_t>(table, Lane::i64);
  add_integer_loops<uint64_t>(table, Lane::u64);
  add_logic_loops(table);
  add_storage_loops(table);
  table.set(Operation::multiply_add, Lane::f32, ternary<multiply_add>);
  table.set(Operation::clamp, Lane::f32, ternary<clamp>);
  table.set(Operation::saturate, Lane::f32, ternary<saturate>);
  return table;
}

}  // namespace ingot::cpu
