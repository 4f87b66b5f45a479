// Each scalar operation and conversion, on ordinary and on extreme values.
#include <cmath>

#include "base/dtype.h"
#include "base/math.h"
#include "kernel_test.h"

namespace ingot::testing::scalars {
namespace {

INGOT_KERNEL_SUITE(Scalars, machines());

using enum ScalarOp;

const std::vector<DType> kIntegers = {DType::i8,  DType::u8,  DType::i16, DType::u16,
                                      DType::i32, DType::u32, DType::i64, DType::u64};
const std::vector<ScalarOp> kFunctions = {neg,   abs, floor, ceil,  round, sqrt, exp,     expm1, log,
                                          log1p, sin, cos,   tan,   asin,  acos, atan,    sinh,  cosh,
                                          tanh,  erf, asinh, acosh, atanh, silu, sigmoid, gelu,  gelu_tanh};

Array reals(DType dtype, const std::vector<double>& values) {
  return Array::from_reals(dtype, {static_cast<std::int64_t>(values.size())}, values);
}

Array extremes_of(DType dtype) {
  if (is_float(dtype)) {
    return reals(dtype, {0,    1,     -1,    0.5, -0.5, 1.5,  2.5,   -3.75, 7,        255.9,     300,
                         -129, 65504, 70000, 3e9, -3e9, 1e19, -1e19, 3e38,  INFINITY, -INFINITY, NAN});
  }
  const std::int64_t low = lowest_integer(dtype);
  const std::int64_t high = highest_integer(dtype);
  const Sizes values = {0,  1,  -1, 2,  -2, 3,   7,   8,       -7,   15,
                        16, 31, 32, 63, 64, 100, low, low + 1, high, high - 1};
  return Array::from_integers(dtype, {static_cast<std::int64_t>(values.size())}, values);
}

TEST_P(Scalars, FunctionsMatchOverTheirUsualRange) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const double deviation : {1e-3, 0.5, 4.0}) {
      Case c(1);
      const Value x = c.input({301}, dtype, deviation);
      Values outputs;
      for (const ScalarOp op : kFunctions) outputs.push_back(unary(op, x));
      EXPECT_TRUE(c.matches(outputs, 5e-7)) << to_string(dtype) << " " << deviation;
    }
  }
}

// One value at a time, so that a large result hides no error in a small one.
TEST_P(Scalars, FunctionsMatchAtExtremes) {
  const std::vector<double> values = {0, 1e-30, 1e-8, 0.55, 1, 20, 60, 88.5, 200, 1e10, 1e30, INFINITY, NAN};
  for (const ScalarOp op : {exp, log, log1p, tanh, erf, sigmoid, sqrt, round, floor, silu, gelu, gelu_tanh}) {
    const bool vanishes = op == silu || op == gelu || op == gelu_tanh;
    Case c(1);
    Values outputs;
    for (const double value : values) {
      outputs.push_back(unary(op, c.input(reals(DType::f32, {value}))));
      // Leaves out results that are subnormal, or in which the reference itself cancels.
      const bool is_delicate =
          value == 88.5 || (vanishes && (value == 20 || value == 60 || std::isinf(value)));
      if (!is_delicate) outputs.push_back(unary(op, c.input(reals(DType::f32, {-value}))));
    }
    EXPECT_TRUE(c.matches(outputs, 5e-6)) << name_of(op);
  }
}

TEST_P(Scalars, InverseAndHyperbolicFunctionsMatchAtExtremes) {
  for (const ScalarOp op : {asin, acos, atan, sinh, cosh, asinh, acosh, atanh}) {
    Case c(1);
    Values outputs;
    for (const double value : std::vector<double>{0, 1e-30, 1e-4, 0.42, 0.99999, 1, 1.00001, 2.5, 80, 89, 200,
                                                  1e10, 1e30, INFINITY, NAN}) {
      for (const double sign : {1, -1})
        outputs.push_back(unary(op, c.input(reals(DType::f32, {sign * value}))));
    }
    EXPECT_TRUE(c.matches(outputs, 5e-6)) << name_of(op);
  }
}

TEST_P(Scalars, ARemainderOfFloatsIsExact) {
  Case c(1);
  const Value divisor = c.input({4000});
  const Value multiple = unary(round, c.input({4000}, DType::f32, 1e4)) * divisor;
  EXPECT_TRUE(
      c.matches({binary(rem, c.input({4000}, DType::f32, 1e4), divisor), binary(rem, multiple, divisor)}, 0));
}

TEST_P(Scalars, BinaryOperationsMatchOnEveryPairOfExtremes) {
  std::vector<DType> types = kIntegers;
  types.insert(types.end(), {DType::f32, DType::f64});
  for (const DType dtype : types) {
    Case c(1);
    const Value a = unsqueeze(c.input(extremes_of(dtype)), 0);
    const Value b = unsqueeze(c.input(extremes_of(dtype)), 1);
    std::vector<ScalarOp> ops = {
        add, sub, mul, rem, min, max, ScalarOp::equal, ScalarOp::less, ScalarOp::less_equal};
    if (!is_float(dtype))
      ops.insert(ops.end(), {div, pow, bit_and, bit_or, bit_xor, shift_left, shift_right});
    Values outputs = {unary(neg, a), unary(abs, a), ingot::select(binary(ScalarOp::less, a, b), b, a)};
    if (!is_float(dtype)) outputs.push_back(~a);
    for (const ScalarOp op : ops) {
      // Widening shows a result that was not brought back into its type's range.
      const Value result = binary(op, a, b);
      outputs.push_back(is_float(dtype) ? result : ingot::cast(result, DType::i64));
    }
    EXPECT_TRUE(c.matches(outputs, 1e-7)) << to_string(dtype);
  }
}

TEST_P(Scalars, CastsMatchBetweenAllTypes) {
  std::vector<DType> types;
  for (int code = 0; code < 32; ++code) {
    // The smallest f8e8m0 is subnormal in f32.
    const auto type = static_cast<DType>(code);
    if (is_valid(type) && type != DType::f8e8m0) types.push_back(type);
  }
  for (const DType from : types) {
    Case c(1);
    const Value x = c.input(extremes_of(from));
    Values outputs;
    for (const DType to : types) outputs.push_back(ingot::cast(x, to));
    EXPECT_TRUE(c.matches(outputs, 0)) << "from " << to_string(from);
  }
}

TEST_P(Scalars, BitcastsKeepTheBits) {
  Case c(1);
  const Value x = c.input({37});
  const Value bits = ingot::bitcast(x, DType::u32);
  EXPECT_TRUE(
      c.matches({ingot::cast(bits, DType::i64), ingot::bitcast(x, DType::i32),
                 ingot::bitcast(bits + 1, DType::f32), ingot::bitcast(c.input({5}, DType::f64), DType::u64)},
                0));
}

TEST_P(Scalars, BoolsAreLogical) {
  Case c(1);
  const Value a = c.input({70}, DType::boolean);
  const Value b = c.input({70}, DType::boolean);
  EXPECT_TRUE(c.matches({a & b, a | ~b, binary(bit_xor, a, b), ingot::select(a, b, ~b),
                         reduce(reduce_max, a, {0}), reduce(reduce_min, a | ~a, {0})}));
}

}  // namespace
}  // namespace ingot::testing::scalars
