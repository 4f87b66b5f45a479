#include <bit>
#include <cmath>

#include "cpu/kernels/loops.h"
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/vector_loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/conversion_loops-inl.h"
#include "cpu/kernels/integer_loops-inl.h"
#include "cpu/kernels/math-inl.h"
#include "cpu/kernels/wide_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using std::int64_t;

HWY_INLINE Vector choose(Vector condition, Vector if_true, Vector if_false) {
  const auto is_false = hn::BitCast(Integers(), condition) == hn::Zero(Integers());
  return hn::IfThenElse(hn::RebindMask(Floats(), is_false), if_false, if_true);
}

struct Sum {
  static constexpr float kIdentity = 0;
  static HWY_INLINE Vector combine(Vector a, Vector b) { return a + b; }
  static HWY_INLINE Vector across_lanes(Vector x) { return hn::SumOfLanes(Floats(), x); }
};

HWY_INLINE Vector nan_if_any_lane_is(Vector x, Vector otherwise) {
  return hn::AllFalse(Floats(), hn::IsNaN(x)) ? otherwise : splat(NAN);
}

struct Largest {
  static constexpr float kIdentity = -INFINITY;
  static HWY_INLINE Vector combine(Vector a, Vector b) { return maximum(a, b); }
  static HWY_INLINE Vector across_lanes(Vector x) {
    return nan_if_any_lane_is(x, hn::MaxOfLanes(Floats(), x));
  }
};

struct Smallest {
  static constexpr float kIdentity = INFINITY;
  static HWY_INLINE Vector combine(Vector a, Vector b) { return minimum(a, b); }
  static HWY_INLINE Vector across_lanes(Vector x) {
    return nan_if_any_lane_is(x, hn::MinOfLanes(Floats(), x));
  }
};

// Of i32, which travel as their bits.
template <std::int32_t Identity, IntegerVector (*Combine)(IntegerVector, IntegerVector)>
struct IntegerReduction {
  static inline const float kIdentity = std::bit_cast<float>(Identity);
  static HWY_INLINE Vector combine(Vector a, Vector b) { return on_bits<Combine>(a, b); }
  static HWY_INLINE Vector across_lanes(Vector x) {
    for (int distance = kLanes / 2; distance > 0; distance /= 2) {
      const IntegerVector partners = hn::Iota(Integers(), 0) ^ hn::Set(Integers(), distance);
      x = combine(x, hn::TableLookupLanes(x, hn::IndicesFromVec(Floats(), partners)));
    }
    return x;
  }
};

template <class Reduction>
HWY_INLINE Vector reduce_row(const float* x, int64_t count) {
  constexpr int kChains = 4;  // Enough to hide an addition's latency.
  const Vector identity = splat(Reduction::kIdentity);
  Vector chains[kChains] = {identity, identity, identity, identity};
  int64_t i = 0;
  for (; i + kChains * kLanes <= count; i += kChains * kLanes) {
    for (int j = 0; j < kChains; ++j) chains[j] = Reduction::combine(chains[j], load(x + i + j * kLanes));
  }
  for (; i + kLanes <= count; i += kLanes) chains[0] = Reduction::combine(chains[0], load(x + i));
  if (i < count) {
    const Vector last =
        hn::IfThenElse(hn::FirstN(Floats(), count - i), load_first(x + i, count - i), identity);
    chains[1] = Reduction::combine(chains[1], last);
  }
  return Reduction::across_lanes(
      Reduction::combine(Reduction::combine(chains[0], chains[1]), Reduction::combine(chains[2], chains[3])));
}

template <class Reduction>
void reduce(const LoopCall& call) {
  const Tile x = call.arguments[0];
  if (call.result.column_stride == 0) {
    for (int64_t row = 0; row < call.rows; ++row) {
      auto* result = call.result.row<float>(row);
      const Vector total = reduce_row<Reduction>(x.row<float>(row), call.columns);
      *result = hn::GetLane(Reduction::combine(splat(*result), total));
    }
    return;
  }
  for (int64_t i = 0; i < call.columns; i += kLanes) {
    const int64_t left = call.columns - i;
    Vector total = splat(Reduction::kIdentity);
    for (int64_t row = 0; row < call.rows; ++row) {
      total = Reduction::combine(total, load_up_to(x.row<float>(row) + i, left));
    }
    float* result = call.result.row<float>(0) + i;
    store_up_to(Reduction::combine(load_up_to(result, left), total), result, left);
  }
}

HWY_INLINE Vector neg(Vector x) { return hn::Neg(x); }
HWY_INLINE Vector abs(Vector x) { return hn::Abs(x); }
HWY_INLINE Vector floor(Vector x) { return hn::Floor(x); }
HWY_INLINE Vector ceil(Vector x) { return hn::Ceil(x); }
HWY_INLINE Vector round(Vector x) { return hn::Round(x); }
HWY_INLINE Vector sqrt(Vector x) { return hn::Sqrt(x); }
HWY_INLINE Vector add(Vector a, Vector b) { return a + b; }
HWY_INLINE Vector sub(Vector a, Vector b) { return a - b; }
HWY_INLINE Vector mul(Vector a, Vector b) { return a * b; }
HWY_INLINE Vector div(Vector a, Vector b) { return a / b; }

HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector c) { return hn::MulAdd(a, b, c); }

HWY_INLINE Vector as_bool(hn::Mask<Floats> mask) {
  return hn::IfThenElseZero(mask, hn::BitCast(Floats(), hn::Set(Integers(), 1)));
}
HWY_INLINE Vector equal(Vector a, Vector b) { return as_bool(a == b); }
HWY_INLINE Vector less(Vector a, Vector b) { return as_bool(a < b); }
HWY_INLINE Vector less_equal(Vector a, Vector b) { return as_bool(a <= b); }

LoopTable make_table() {
  LoopTable table = portable_loops();
  table.set(Operation::neg, Lane::f32, unary<neg>);
  table.set(Operation::abs, Lane::f32, unary<abs>);
  table.set(Operation::floor, Lane::f32, unary<floor>);
  table.set(Operation::ceil, Lane::f32, unary<ceil>);
  table.set(Operation::round, Lane::f32, unary<round>);
  table.set(Operation::sqrt, Lane::f32, unary<sqrt>);
  table.set(Operation::exp, Lane::f32, unary<exp>);
  table.set(Operation::log, Lane::f32, unary<log>);
  table.set(Operation::log1p, Lane::f32, unary<log1p>);
  table.set(Operation::expm1, Lane::f32, unary<expm1>);
  table.set(Operation::sin, Lane::f32, unary<sin>);
  table.set(Operation::cos, Lane::f32, unary<cos>);
  table.set(Operation::tan, Lane::f32, unary<tan>);
  table.set(Operation::asin, Lane::f32, unary<asin>);
  table.set(Operation::acos, Lane::f32, unary<acos>);
  table.set(Operation::atan, Lane::f32, unary<atan>);
  table.set(Operation::sinh, Lane::f32, unary<sinh>);
  table.set(Operation::cosh, Lane::f32, unary<cosh>);
  table.set(Operation::asinh, Lane::f32, unary<asinh>);
  table.set(Operation::acosh, Lane::f32, unary<acosh>);
  table.set(Operation::atanh, Lane::f32, unary<atanh>);
  table.set(Operation::tanh, Lane::f32, unary<tanh>);
  table.set(Operation::erf, Lane::f32, unary<erf>);
  table.set(Operation::sigmoid, Lane::f32, unary<sigmoid>);
  table.set(Operation::silu, Lane::f32, unary<silu>);
  table.set(Operation::gelu, Lane::f32, unary<gelu>);
  table.set(Operation::gelu_tanh, Lane::f32, unary<gelu_tanh>);
  table.set(Operation::add, Lane::f32, binary<add>);
  table.set(Operation::sub, Lane::f32, binary<sub>);
  table.set(Operation::mul, Lane::f32, binary<mul>);
  table.set(Operation::div, Lane::f32, binary<div>);
  table.set(Operation::rem, Lane::f32, binary<remainder>);
  table.set(Operation::min, Lane::f32, binary<minimum>);
  table.set(Operation::max, Lane::f32, binary<maximum>);
  table.set(Operation::equal, Lane::f32, binary<equal>);
  table.set(Operation::less, Lane::f32, binary<less>);
  table.set(Operation::less_equal, Lane::f32, binary<less_equal>);
  table.set(Operation::select, Lane::f32, ternary<choose>);
  table.set(Operation::select, Lane::i32, ternary<choose>);
  table.set(Operation::multiply_add, Lane::f32, ternary<multiply_add>);
  table.set(Operation::clamp, Lane::f32, ternary<clamp>);
  table.set(Operation::reduce_sum, Lane::f32, reduce<Sum>);
  table.set(Operation::reduce_max, Lane::f32, reduce<Largest>);
  table.set(Operation::reduce_min, Lane::f32, reduce<Smallest>);
  table.set(Operation::reduce_sum, Lane::i32, reduce<IntegerReduction<0, IntegerFunctions::add>>);
  table.set(Operation::reduce_max, Lane::i32, reduce<IntegerReduction<INT32_MIN, IntegerFunctions::max>>);
  table.set(Operation::reduce_min, Lane::i32, reduce<IntegerReduction<INT32_MAX, IntegerFunctions::min>>);
  add_integer_loops(table);
  add_conversion_loops(table);
  add_wide_loops(table);
  return table;
}

#else

LoopTable make_table() { return portable_loops(); }

#endif

const LoopTable* loop_table() {
  static const LoopTable table = make_table();
  return &table;
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

const LoopTable& best_loops() { return *INGOT_DISPATCH(loop_table)(); }

}  // namespace ingot::cpu
#endif
