// The interpreter's conversions between types.
#if defined(INGOT_CONVERSION_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_CONVERSION_LOOPS_INL_H
#undef INGOT_CONVERSION_LOOPS_INL_H
#else
#define INGOT_CONVERSION_LOOPS_INL_H
#endif

#include "cpu/kernels/bytes-inl.h"
#include "cpu/kernels/elementwise-inl.h"
#include "cpu/kernels/scalar.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR

HWY_INLINE Vector truncate_to_i32(Vector x) {
  if (hn::AllTrue(Floats(), hn::Abs(x) < splat(0x1p31F))) {
    return hn::BitCast(Floats(), hn::ConvertTo(Integers(), x));
  }
  float lanes[kLanes];
  std::int32_t wrapped[kLanes];
  store(x, lanes);
  for (int i = 0; i < kLanes; ++i) wrapped[i] = scalar::cast<std::int32_t>(lanes[i]);
  return hn::BitCast(Floats(), hn::LoadU(Integers(), wrapped));
}

HWY_INLINE Vector i32_to_f32(Vector bits) { return hn::ConvertTo(Floats(), as_integers(bits)); }
HWY_INLINE Vector saturated_bits(Vector x, Vector low, Vector high) {
  return as_floats(saturate(x, low, high));
}

// As many narrow elements as a vector has lanes.
template <class T>
using Narrow = hn::Rebind<T, Floats>;

template <class T>
HWY_INLINE Vector widen(hn::Vec<Narrow<T>> x) {
  if constexpr (std::is_same_v<T, hwy::float16_t>) {
    return hn::PromoteTo(Floats(), x);
  } else {
    return as_floats(hn::PromoteTo(Integers(), x));
  }
}

HWY_INLINE Vector widen_bf16(hn::Vec<Narrow<std::uint16_t>> x) {
  return as_floats(hn::ShiftLeft<16>(hn::PromoteTo(Integers(), x)));
}

// Highway's own narrowing saturates.
template <class T>
HWY_INLINE hn::Vec<Narrow<T>> low_bits(Vector bits) {
  return hn::DemoteTo(Narrow<T>(), as_integers(bits) & hn::Set(Integers(), std::numeric_limits<T>::max()));
}

HWY_INLINE hn::Vec<Narrow<std::uint16_t>> narrow_to_bf16(Vector x) {
  return hn::DemoteTo(Narrow<std::uint16_t>(), hn::BitCast(Integers(), hn::ShiftRight<16>(round_to_bf16(x))));
}

HWY_INLINE hn::Vec<Narrow<hwy::float16_t>> narrow_to_f16(Vector x) {
  return hn::DemoteTo(Narrow<hwy::float16_t>(), x);
}

template <class T, Vector (*Function)(hn::Vec<Narrow<T>>) = widen<T>>
void widening(const LoopCall& __restrict call) {
  const std::int64_t columns = call.columns;
  for (std::int64_t row = 0; row < call.rows; ++row) {
    const T* x = call.arguments[0].row<T>(row);
    auto* result = call.result.row<float>(row);
    std::int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes) store(Function(hn::LoadU(Narrow<T>(), x + i)), result + i);
    if (i == columns) continue;
    T last[kLanes] = {};
    std::memcpy(last, x + i, (columns - i) * sizeof(T));
    store_first(Function(hn::LoadU(Narrow<T>(), last)), result + i, columns - i);
  }
}

template <class T, hn::Vec<Narrow<T>> (*Function)(Vector) = low_bits<T>>
void narrowing(const LoopCall& __restrict call) {
  const std::int64_t columns = call.columns;
  for (std::int64_t row = 0; row < call.rows; ++row) {
    const float* x = call.arguments[0].row<float>(row);
    T* result = call.result.row<T>(row);
    std::int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes) hn::StoreU(Function(load(x + i)), Narrow<T>(), result + i);
    if (i == columns) continue;
    T last[kLanes];
    hn::StoreU(Function(load_first(x + i, columns - i)), Narrow<T>(), last);
    std::memcpy(result + i, last, (columns - i) * sizeof(T));
  }
}

inline void add_conversion_loops(LoopTable& table) {
  table.set(Operation::to_i32, Lane::f32, unary<truncate_to_i32>);
  table.set(Operation::to_f32, Lane::i32, unary<i32_to_f32>);
  table.set(Operation::saturate, Lane::f32, ternary<saturated_bits>);
  table.set(Operation::from_i8, Lane::i32, widening<std::int8_t>);
  table.set(Operation::from_u8, Lane::i32, widening<std::uint8_t>);
  table.set(Operation::from_bf16, Lane::f32, widening<std::uint16_t, widen_bf16>);
  table.set(Operation::to_8_bits, Lane::i32, narrowing<std::uint8_t>);
  table.set(Operation::to_16_bits, Lane::i32, narrowing<std::uint16_t>);
  table.set(Operation::to_bf16, Lane::f32, narrowing<std::uint16_t, narrow_to_bf16>);
#if HWY_TARGET != HWY_EMU128  // Its f16 has no infinity, and truncates.
  table.set(Operation::from_f16, Lane::f32, widening<hwy::float16_t>);
  table.set(Operation::to_f16, Lane::f32, narrowing<hwy::float16_t, narrow_to_f16>);
#endif
}

#endif

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
