// Between vectors of 32-bit lanes and bytes in memory.
#if defined(INGOT_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_BYTES_INL_H
#undef INGOT_BYTES_INL_H
#else
#define INGOT_BYTES_INL_H
#endif

#include <algorithm>

#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

// A whole vector, or what is left of an array.
template <class Byte>
HWY_INLINE IntegerVector load_bytes(const Byte* from, std::int64_t left) {
  const hn::Rebind<Byte, Integers> bytes;
  if (HWY_LIKELY(left >= kLanes)) return hn::PromoteTo(Integers(), hn::LoadU(bytes, from));
#if HWY_TARGET == HWY_AVX3
  return hn::PromoteTo(Integers(), hn::MaskedLoad(hn::FirstN(bytes, left), bytes, from));
#else
  Byte lanes[kLanes] = {};
  std::memcpy(lanes, from, left);
  return hn::PromoteTo(Integers(), hn::LoadU(bytes, lanes));
#endif
}

HWY_INLINE void store_low_bytes(IntegerVector x, std::uint8_t* to, std::int64_t left) {
  const hn::Rebind<std::uint8_t, Integers> bytes;
#if HWY_TARGET == HWY_AVX3
  const hn::Vec<decltype(bytes)> low{_mm512_maskz_cvtepi32_epi8(0xffff, x.raw)};
#else
  const auto low = hn::DemoteTo(bytes, x & hn::Set(Integers(), 255));
#endif
  if (HWY_LIKELY(left >= kLanes)) return hn::StoreU(low, bytes, to);
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(low, hn::FirstN(bytes, left), bytes, to);
#else
  std::uint8_t lanes[kLanes];
  hn::StoreU(low, bytes, lanes);
  std::memcpy(to, lanes, left);
#endif
}

// To nearest even. On x86, NaN and what is out of range give the lowest i32.
HWY_INLINE IntegerVector nearest_integer(Vector x) {
#if HWY_TARGET == HWY_AVX3
  return {_mm512_maskz_cvtps_epi32(0xffff, x.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_cvtps_epi32(x.raw)};
#else
  return hn::NearestInt(x);
#endif
}

// See Operation::saturate.
HWY_INLINE IntegerVector saturate(Vector x, Vector low, Vector high) {
  return nearest_integer(hn::IfThenZeroElse(hn::IsNaN(x), clamp(x, low, high)));
}

HWY_INLINE void store_saturated_u8(Vector x, std::uint8_t* to, std::int64_t left) {
#if HWY_TARGET == HWY_AVX3
  // The maximum turns NaN into zero, and both conversions saturate.
  const __m512i whole = _mm512_maskz_cvtps_epu32(0xffff, hn::Max(x, zeros()).raw);
  _mm512_mask_cvtusepi32_storeu_epi8(to, hn::FirstN(Floats(), std::min<std::int64_t>(left, kLanes)).raw,
                                     whole);
#else
  store_low_bytes(saturate(x, zeros(), splat(255)), to, left);
#endif
}

// Four whole vectors. On x86 the packing itself turns what is negative or was NaN into zero.
HWY_INLINE void store_saturated_u8(const Vector* x, std::uint8_t* to) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  IntegerVector whole[4];
  for (int i = 0; i < 4; ++i) whole[i] = nearest_integer(at_most(x[i], splat(255)));
  // Packing works within each 128 bits, so the words come out transposed.
  HWY_ALIGN std::int32_t order[kLanes];
  for (int i = 0; i < kLanes; ++i) order[i] = i % (kLanes / 4) * 4 + i / (kLanes / 4);
#if HWY_TARGET == HWY_AVX3
  const IntegerVector packed{_mm512_packus_epi16(_mm512_packs_epi32(whole[0].raw, whole[1].raw),
                                                 _mm512_packs_epi32(whole[2].raw, whole[3].raw))};
#else
  const IntegerVector packed{_mm256_packus_epi16(_mm256_packs_epi32(whole[0].raw, whole[1].raw),
                                                 _mm256_packs_epi32(whole[2].raw, whole[3].raw))};
#endif
  hn::StoreU(hn::TableLookupLanes(packed, hn::SetTableIndices(Integers(), order)), Integers(),
             reinterpret_cast<std::int32_t*>(to));
#else
  for (int i = 0; i < 4; ++i) store_saturated_u8(x[i], to + i * kLanes, kLanes);
#endif
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
