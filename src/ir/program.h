// The scalar expression that a Map computes for each element, and that an epilogue applies to each sum.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/dtype.h"
#include "shape/dim.h"

namespace ingot {

// Integers wrap. A result may be more precise than its type, except that of `round_to`.
enum class ScalarOp : std::uint8_t {
  // This element of input number `input`. An input may have more axes than the iteration space: `args`
  // then index those trailing axes, in any integer type, and an index out of range loads zero.
  load,
  literal,  // `real` for a float type, otherwise `integer`.
  size,     // The value of `size`, as i64.
  // In an epilogue: the result of the product or convolution. If it pairs columns, `input` says which of the
  // two.
  accumulator,
  row_value,  // In an epilogue: result number `input` of the prologue.

  // Float to integer truncates, saturates at the bounds of i64 (u64 for u64), and then wraps; NaN gives
  // 0. To bool is `!= 0`.
  cast,
  bitcast,   // Between f32, i32 and u32, or between f64, i64 and u64.
  round_to,  // An f32 rounded to the nearest value of the narrower float type `storage`.
  // The same, but `storage` may also be an integer of at most 16 bits, and what is beyond its range gives the
  // nearer end. For an integer, NaN gives 0.
  saturate,

  neg,
  abs,
  bit_not,  // Logical on bool.

  // Floats only.
  floor,
  ceil,
  round,  // Ties to even.
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  erf,
  sigmoid,
  silu,
  gelu,
  gelu_tanh,

  // Both arguments have the result's type.
  add,
  sub,
  mul,
  div,  // Integers truncate; division by zero gives 0.
  rem,  // With the sign of the dividend; an integer's remainder by zero is 0.
  pow,  // An integer to a negative power is 0, unless it is 1 or -1.
  min,  // NaN if either is.
  max,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,  // A count that is negative or not below the width shifts every bit out.
  shift_right,

  // Two arguments of one type give a bool.
  equal,
  less,
  less_equal,

  select,  // args[0] ? args[1] : args[2]
  // The integer args[0]. Unless args[1] <= args[0] < args[2], the run fails with the graph's fault number
  // `integer`, which names the first and the last of them.
  check,

  // Over the Map's reduced axes; every element of the row sees the result. Maximum and minimum
  // propagate NaN, and work on bool. An empty row gives the identity, infinite for floats.
  reduce_sum,
  reduce_prod,
  reduce_max,
  reduce_min,
};

std::string_view name_of(ScalarOp op);
bool is_reduction(ScalarOp op);
// Whether it costs much more than an addition, so that computing it twice is worse than storing it.
bool is_costly(ScalarOp op);

struct Instruction {
  ScalarOp op = ScalarOp::literal;
  DType type = DType::f32;     // Always an arithmetic_type(): loads widen, and the store narrows.
  std::vector<int> args = {};  // Earlier instructions.
  int input = 0;
  double real = 0;
  std::int64_t integer = 0;
  Dim size = {};
  DType storage = DType::f32;

  static Instruction literal(DType type, double value);
};

// Instructions in order of evaluation. The last one is the result, unless a Region stores others.
struct Program {
  std::vector<Instruction> code;

  // Returns the new instruction's index.
  int append(Instruction instruction);
  int result() const { return static_cast<int>(code.size()) - 1; }
  // Whether all it does is load input 0, unindexed.
  bool is_copy() const;
  // The same, but for a change of type.
  bool is_conversion() const;
  bool has_reduction() const;
  bool has_gather() const;
  bool has_check() const;
  // Whether each point needs only its own elements of the inputs, and cannot fail.
  bool is_elementwise() const { return !has_reduction() && !has_gather() && !has_check(); }
  Dims sizes_read() const;
  int input_count() const;
  // The same, but that it loads the accumulators from the inputs that begin at `input`.
  Program with_accumulator_from(int input) const;
  // The addition that alone reads that accumulator, and the load that it adds to it.
  struct Addend {
    int addition = 0;
    int load = 0;
  };
  std::optional<Addend> loaded_addend(int accumulator) const;
  // By instruction: whether any of `results` depends on it.
  std::vector<bool> needed_for(std::span<const int> results) const;

  static Program copy(DType type);
};

std::string to_string(const Program& program);

}  // namespace ingot
