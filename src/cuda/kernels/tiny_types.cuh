// The storage types of at most eight bits. Their conversions follow base/dtype.cpp.
#pragma once
#include "storage.cuh"

// NVRTC 12.0 has these instructions only from sm_90.
#define INGOT_CONVERTS_FP8 \
  (__CUDA_ARCH__ >= (__CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 0 ? 900 : 890))

namespace ingot::cuda {

template <int Bits, class Integer>
struct TinyInteger {
  u8 bits;
};

template <int Bits, class Integer>
struct Storage<TinyInteger<Bits, Integer>> {
  using Wide = Integer;
  static Integer decode(u64 bits) { return Integer(bits << (8 - Bits)) >> (8 - Bits); }
  static u64 encode(Integer value) { return value & ((1 << Bits) - 1); }
};

using i4 = TinyInteger<4, i8>;
using u4 = TinyInteger<4, u8>;
using i2 = TinyInteger<2, i8>;
using u2 = TinyInteger<2, u8>;

enum class Specials { ieee, nan_at_top, nan_at_minus_zero, none };

template <int Bits, int Mantissa, int Bias, Specials Kind>
struct TinyFloat {
  u8 bits;
};

template <int Bits, int Mantissa, int Bias, Specials Kind>
struct Storage<TinyFloat<Bits, Mantissa, Bias, Kind>> {
  using Wide = f32;
  static constexpr u32 kSign = 1 << (Bits - 1);
  static constexpr u32 kOne = 1 << Mantissa;
  static constexpr u32 kLargest = kSign - 1 - (Kind == Specials::ieee ? kOne : Kind == Specials::nan_at_top);
  static constexpr bool kUnsignedZero = Kind == Specials::nan_at_minus_zero;

#if INGOT_CONVERTS_FP8
  static u32 pair_as_halves(u16 pair)
    requires(Kind == Specials::nan_at_top)
  {
    u32 halves;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
    return halves;
  }
#endif

  static f32 decode(u64 bits) {
#if INGOT_CONVERTS_FP8
    if constexpr (Kind == Specials::nan_at_top) return half_of_pair<f16>(pair_as_halves(bits), 0);
#endif
    const u32 magnitude = bits & (kSign - 1);
    const int exponent = magnitude >> Mantissa;
    f32 value = ldexpf(magnitude % kOne + (exponent > 0 ? kOne : 0), max(exponent, 1) - Bias - Mantissa);
    if (magnitude > kLargest)
      value = __uint_as_float(Kind == Specials::ieee && magnitude == kLargest + 1 ? 0x7f800000 : 0x7fc00000);
    if (kUnsignedZero && u8(bits) == kSign) value = __uint_as_float(0x7fc00000);
    return bits & kSign ? -value : value;
  }

  static u64 encode(f32 value) {
    const u32 sign = __float_as_uint(value) >> 31 ? kSign : 0;
#if INGOT_CONVERTS_FP8
    if constexpr (Kind == Specials::nan_at_top) {
      u16 pair;
      asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(value));
      // The instruction saturates what would round past 448, where this type has a NaN.
      return fabsf(value) <= 464 ? u8(pair) : sign | (kSign - 1);
    }
#endif
    if (value != value)
      return Kind == Specials::none ? sign ^ kSign : kUnsignedZero ? kSign : sign | (kSign - 1);
    const u32 bits = __float_as_uint(value) & 0x7fffffff;
    const u32 significand = (bits & 0x7fffff) | (bits >> 23 ? 0x800000 : 0);
    const int exponent = max(int(bits >> 23), 1) - 127 + Bias;
    const int shift = min(23 - Mantissa + max(1 - exponent, 0), 31);
    const u32 half_or_less = (1u << (shift - 1)) - 1 + (significand >> shift & 1);
    const u32 magnitude = ((significand + half_or_less) >> shift) + (max(exponent - 1, 0) << Mantissa);
    if (magnitude <= kLargest) return kUnsignedZero && magnitude == 0 ? 0 : sign | magnitude;
    return kUnsignedZero ? kSign : sign | (kLargest + (Kind != Specials::none));
  }
};

using f8e4m3fn = TinyFloat<8, 3, 7, Specials::nan_at_top>;
using f8e4m3fnuz = TinyFloat<8, 3, 8, Specials::nan_at_minus_zero>;
using f8e5m2 = TinyFloat<8, 2, 15, Specials::ieee>;
using f8e5m2fnuz = TinyFloat<8, 2, 16, Specials::nan_at_minus_zero>;
using f4e2m1 = TinyFloat<4, 1, 1, Specials::none>;

struct f8e8m0 {
  u8 bits;
};

template <>
struct Storage<f8e8m0> {
  using Wide = f32;
  static f32 decode(u64 bits) {
    return u8(bits) == 0xff ? __uint_as_float(0x7fc00000) : ldexpf(1, u8(bits) - 127);
  }
  static u64 encode(f32 value) {
    if (value == 0) return 0;
    return value > 0 ? min((__float_as_uint(value) + 0x400000) >> 23, 0xffu) : 0xff;
  }
};

}  // namespace ingot::cuda
