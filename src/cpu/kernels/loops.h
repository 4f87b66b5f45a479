// The loops that the interpreter is made of: one operation over a tile of elements.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "ingot/dtype.h"

namespace ingot::cpu {

// The types that loops compute in. Bool and the narrower integers are held in i32, and u32 in i64. A program
// of nothing but logic stays in u8, which has only `min` and the operations on bits.
enum class Lane : std::uint8_t { f32, f64, i32, i64, u64, u8 };
constexpr int kLaneCount = 6;

constexpr int bytes_of(Lane lane) {
  if (lane == Lane::u8) return 1;
  return lane == Lane::f32 || lane == Lane::i32 ? 4 : 8;
}

// Those named as in ir/program.h mean the same. A loop's lane is that of its arguments, or for `select`
// and the `from_` conversions that of its result.
// clang-format off
enum class Operation : std::uint8_t {
  to_f32, to_f64, to_i32, to_i64, to_u64,
  from_i8, from_u8, from_i16, from_u16, from_u32, from_f16, from_bf16, from_small_float,
  to_8_bits, to_16_bits, to_f16, to_bf16, to_small_float,
  neg, abs, floor, ceil, round, sqrt, exp, expm1, log, log1p,
  sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh,
  erf, sigmoid, silu, gelu, gelu_tanh,
  add, sub, mul, div, rem, pow, min, max, bit_and, bit_or, bit_xor, shift_left, shift_right,
  equal, less, less_equal, select,
  // In f32 only: a * b + c, and the first argument kept between two numbers.
  multiply_add, clamp,
  // The same as clamp, and then to the nearest i32, with ties to even. NaN gives 0.
  saturate,
  // These combine their argument with what `result` holds already, along each axis on which the result's
  // stride is zero.
  reduce_sum, reduce_prod, reduce_max, reduce_min,
};
// clang-format on
constexpr int kOperationCount = static_cast<int>(Operation::reduce_min) + 1;

// A two-dimensional view. Strides are in elements, and zero broadcasts.
struct Tile {
  std::byte* data;
  std::int64_t row_stride;
  std::int64_t column_stride;

  template <class T>
  T* row(std::int64_t index) const {
    return reinterpret_cast<T*>(data) + index * row_stride;
  }
};

// Whether a tile is read or written is for its user to say.
inline Tile tile_of(const void* data, std::int64_t row_stride, std::int64_t column_stride = 1) {
  return {static_cast<std::byte*>(const_cast<void*>(data)), row_stride, column_stride};
}

// Column strides are 1. They may be 0 where there is one column, for some but not all of several arguments,
// and for the result of a reduction.
struct LoopCall {
  std::array<Tile, 3> arguments;
  Tile result;
  std::int64_t rows;
  std::int64_t columns;
  DType small_float;
};

using Loop = void (*)(const LoopCall&);

class LoopTable {
 public:
  Loop get(Operation operation, Lane lane) const {
    return loops_[static_cast<int>(operation)][static_cast<int>(lane)];
  }
  void set(Operation operation, Lane lane, Loop loop) {
    loops_[static_cast<int>(operation)][static_cast<int>(lane)] = loop;
  }

 private:
  std::array<std::array<Loop, kLaneCount>, kOperationCount> loops_{};
};

// Every loop, in plain C++.
LoopTable portable_loops();
// The same, with those that matter for speed written for this processor's vector unit.
const LoopTable& best_loops();

}  // namespace ingot::cpu
