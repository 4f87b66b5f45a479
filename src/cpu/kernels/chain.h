// A chain of cheap operations, each on the result of the last, which stays in registers from the first load
// to the store.
#pragma once

#include <span>

#include "cpu/kernels/loops.h"

namespace ingot::cpu {

// What a link does to the value x, with its arguments a and b.
enum class Link : std::uint8_t {
  // The first link is one of these. Bytes become i32.
  load,
  load_u8,
  load_i8,

  // On i32.
  add_integer,
  subtract_integer,
  bit_and,
  bit_xor,
  to_f32,

  // On f32. A bound must be a number.
  add,
  subtract,
  subtract_from,
  multiply,
  divide,
  divide_by_number,  // From kSmallestDivisor to its reciprocal.
  multiply_add,      // x * a + b
  add_product,       // a * b + x
  at_least,
  at_most,
  round,
  saturate,  // As Operation::saturate.

  // The last link is one of these, and its argument is the result.
  store,
  store_low_byte,
  store_saturated_u8,
};

constexpr float kSmallestDivisor = 0x1p-40F;
constexpr int kMostChainArguments = 32;

struct Chain {
  std::span<const Link> links;
  // Those of all the links, in order. Column strides are 0 or 1, and the result's is 1 unless there is one
  // column.
  const Tile* arguments;
  std::int64_t rows;
  std::int64_t columns;
};

void run_chain(const Chain& chain);

}  // namespace ingot::cpu
