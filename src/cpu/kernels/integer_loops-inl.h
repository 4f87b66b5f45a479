// The interpreter's loops on i32, which holds indices, masks and quantised values.
#if defined(INGOT_INTEGER_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_INTEGER_LOOPS_INL_H
#undef INGOT_INTEGER_LOOPS_INL_H
#else
#define INGOT_INTEGER_LOOPS_INL_H
#endif

#include "cpu/kernels/elementwise-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR

struct IntegerFunctions {
  static HWY_INLINE IntegerVector truth(hn::Mask<Integers> mask) {
    return hn::IfThenElseZero(mask, hn::Set(Integers(), 1));
  }
  static HWY_INLINE IntegerVector count_up_to_32(IntegerVector count) {
    return hn::BitCast(Integers(), hn::Min(hn::BitCast(Words(), count), hn::Set(Words(), 32)));
  }

  static HWY_INLINE IntegerVector add(IntegerVector a, IntegerVector b) { return a + b; }
  static HWY_INLINE IntegerVector sub(IntegerVector a, IntegerVector b) { return a - b; }
  static HWY_INLINE IntegerVector mul(IntegerVector a, IntegerVector b) { return a * b; }
  static HWY_INLINE IntegerVector min(IntegerVector a, IntegerVector b) { return hn::Min(a, b); }
  static HWY_INLINE IntegerVector max(IntegerVector a, IntegerVector b) { return hn::Max(a, b); }
  static HWY_INLINE IntegerVector bit_and(IntegerVector a, IntegerVector b) { return a & b; }
  static HWY_INLINE IntegerVector bit_or(IntegerVector a, IntegerVector b) { return a | b; }
  static HWY_INLINE IntegerVector bit_xor(IntegerVector a, IntegerVector b) { return a ^ b; }
  static HWY_INLINE IntegerVector equal(IntegerVector a, IntegerVector b) { return truth(a == b); }
  static HWY_INLINE IntegerVector less(IntegerVector a, IntegerVector b) { return truth(a < b); }
  static HWY_INLINE IntegerVector less_equal(IntegerVector a, IntegerVector b) {
    return truth(hn::Not(b < a));
  }

  // The quotient of two i32 in doubles never rounds up to an integer. The divisor is neither 0 nor -1.
  static HWY_INLINE IntegerVector plain_div(IntegerVector a, IntegerVector b) {
    std::int32_t x[kLanes];
    std::int32_t y[kLanes];
    hn::StoreU(a, Integers(), x);
    hn::StoreU(b, Integers(), y);
    for (int i = 0; i < kLanes; ++i) x[i] = static_cast<std::int32_t>(static_cast<double>(x[i]) / y[i]);
    return hn::LoadU(Integers(), x);
  }
  static HWY_INLINE IntegerVector div(IntegerVector a, IntegerVector b) {
    const auto is_special = hn::Or(b == hn::Zero(Integers()), b == hn::Set(Integers(), -1));
    return hn::IfThenElse(is_special, a * b,
                          plain_div(a, hn::IfThenElse(is_special, hn::Set(Integers(), 1), b)));
  }
  static HWY_INLINE IntegerVector rem(IntegerVector a, IntegerVector b) {
    return hn::IfThenZeroElse(b == hn::Zero(Integers()), a - div(a, b) * b);
  }
  static HWY_INLINE Vector neg(Vector x) { return as_floats(hn::Neg(as_integers(x))); }
  static HWY_INLINE Vector abs(Vector x) { return as_floats(hn::Abs(as_integers(x))); }

  static HWY_INLINE IntegerVector shift_left(IntegerVector x, IntegerVector count) {
    const IntegerVector bounded = count_up_to_32(count);
    return hn::IfThenZeroElse(bounded == hn::Set(Integers(), 32), x << (bounded & hn::Set(Integers(), 31)));
  }
  static HWY_INLINE IntegerVector shift_right(IntegerVector x, IntegerVector count) {
    return x >> hn::Min(count_up_to_32(count), hn::Set(Integers(), 31));
  }
};

template <IntegerVector (*Function)(IntegerVector, IntegerVector)>
HWY_INLINE Vector on_bits(Vector a, Vector b) {
  return as_floats(Function(as_integers(a), as_integers(b)));
}

inline void add_integer_loops(LoopTable& table) {
  using F = IntegerFunctions;
  table.set(Operation::add, Lane::i32, binary<on_bits<F::add>>);
  table.set(Operation::sub, Lane::i32, binary<on_bits<F::sub>>);
  table.set(Operation::mul, Lane::i32, binary<on_bits<F::mul>>);
  table.set(Operation::div, Lane::i32, binary<on_bits<F::div>>);
  table.set(Operation::rem, Lane::i32, binary<on_bits<F::rem>>);
  table.set(Operation::neg, Lane::i32, unary<F::neg>);
  table.set(Operation::abs, Lane::i32, unary<F::abs>);
  table.set(Operation::min, Lane::i32, binary<on_bits<F::min>>);
  table.set(Operation::max, Lane::i32, binary<on_bits<F::max>>);
  table.set(Operation::bit_and, Lane::i32, binary<on_bits<F::bit_and>>);
  table.set(Operation::bit_or, Lane::i32, binary<on_bits<F::bit_or>>);
  table.set(Operation::bit_xor, Lane::i32, binary<on_bits<F::bit_xor>>);
  table.set(Operation::equal, Lane::i32, binary<on_bits<F::equal>>);
  table.set(Operation::less, Lane::i32, binary<on_bits<F::less>>);
  table.set(Operation::less_equal, Lane::i32, binary<on_bits<F::less_equal>>);
  table.set(Operation::shift_left, Lane::i32, binary<on_bits<F::shift_left>>);
  table.set(Operation::shift_right, Lane::i32, binary<on_bits<F::shift_right>>);
}

#endif

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
