// Vectors of f32, and what Highway lacks or defines differently on each target. Like every -inl.h file, it
// is included once for each target.
#if defined(INGOT_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_SIMD_INL_H
#undef INGOT_SIMD_INL_H
#else
#define INGOT_SIMD_INL_H
#endif

#include <cstdint>
#include <cstring>

#include "cpu/kernels/targets.h"

// Must follow targets.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Integers = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;
using IntegerVector = hn::Vec<Integers>;
constexpr int kLanes = static_cast<int>(hn::MaxLanes(Floats()));
constexpr int kRegisters = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;

// The same bits.
HWY_INLINE IntegerVector as_integers(Vector x) { return hn::BitCast(Integers(), x); }
HWY_INLINE Vector as_floats(IntegerVector x) { return hn::BitCast(Floats(), x); }

HWY_INLINE Vector splat(float x) { return hn::Set(Floats(), x); }
HWY_INLINE Vector zeros() { return hn::Zero(Floats()); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void store(Vector x, float* to) { hn::StoreU(x, Floats(), to); }

// Into the second-level cache. The address need not be valid.
HWY_INLINE void prefetch_far(const void* address) { __builtin_prefetch(address, 0, 2); }

// These touch only `count` elements, which is at most kLanes. The other lanes load zeros.
HWY_INLINE Vector load_first(const float* from, std::int64_t count) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
#else
  float lanes[kLanes] = {};
  for (int i = 0; i < kLanes && i < count; ++i) lanes[i] = from[i];
  return load(lanes);
#endif
}

HWY_INLINE void store_first(Vector x, float* to, std::int64_t count) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  hn::BlendedStore(x, hn::FirstN(Floats(), count), Floats(), to);
#else
  float lanes[kLanes];
  store(x, lanes);
  for (int i = 0; i < kLanes && i < count; ++i) to[i] = lanes[i];
#endif
}

// A whole vector, or what is left of an array.
HWY_INLINE Vector load_up_to(const float* from, std::int64_t left) {
  return HWY_LIKELY(left >= kLanes) ? load(from) : load_first(from, left);
}

HWY_INLINE void store_up_to(Vector x, float* to, std::int64_t left) {
  if (HWY_LIKELY(left >= kLanes)) {
    store(x, to);
  } else {
    store_first(x, to, left);
  }
}

// A NaN in `x` stays. The bound must be a number.
HWY_INLINE Vector at_least(Vector x, Vector bound) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::Max(bound, x);  // The instruction gives its second operand if either is NaN.
#else
  return hn::IfThenElse(x < bound, bound, x);
#endif
}

HWY_INLINE Vector at_most(Vector x, Vector bound) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::Min(bound, x);
#else
  return hn::IfThenElse(x > bound, bound, x);
#endif
}

HWY_INLINE Vector clamp(Vector x, Vector low, Vector high) { return at_most(at_least(x, low), high); }

// NaN if either is.
HWY_INLINE Vector maximum(Vector a, Vector b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }
HWY_INLINE Vector minimum(Vector a, Vector b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }

using Words = hn::RebindToUnsigned<Floats>;

// To nearest even, where Highway's conversion truncates. The result is in the high half of each lane.
HWY_INLINE hn::Vec<Words> round_to_bf16(Vector x) {
  const auto bits = hn::BitCast(Words(), x);
  const auto rounded = bits + hn::Set(Words(), 0x7fff) + (hn::ShiftRight<16>(bits) & hn::Set(Words(), 1));
  return hn::IfThenElse(hn::RebindMask(Words(), hn::IsNaN(x)), bits | hn::Set(Words(), 0x400000), rounded);
}

HWY_INLINE float sum_of_lanes(Vector x) { return hn::GetLane(hn::SumOfLanes(Floats(), x)); }

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
