// Floats stored as 8-bit codes. The hardware rounds, saturates and packs two of them in one instruction.
#pragma once
#include "tiny_types.cuh"

namespace ingot::cuda {

// In place of u8, i8 or f8e4m3fn, as the type of a store.
template <class Code>
struct Saturating {
  u8 bits;
};

template <class Code>
struct Storage<Saturating<Code>> {
  using Wide = f32;
};

// Two codes in the low half of a word, with the low half of `above` over them.
template <class Code>
inline u32 pack_codes(f32 low, f32 high, u32 above) {
  u32 word;
  if constexpr (is_same<Code, f8e4m3fn>) {
#if INGOT_CONVERTS_FP8
    u16 pair;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(low), "f"(high));
    asm("mov.b32 %0, {%1, %2};" : "=r"(word) : "h"(pair), "h"(u16(above)));
#else
    const auto code = [](f32 x) { return u32(Storage<Code>::encode(x > 448 ? 448 : x < -448 ? -448 : x)); };
    word = code(low) | code(high) << 8 | above << 16;
#endif
  } else {
    const int a = __float2int_rn(low);
    const int b = __float2int_rn(high);
#if __CUDA_ARCH__ >= 750
    if constexpr (is_same<Code, u8>) {
      asm("cvt.pack.sat.u8.s32.b32 %0, %2, %1, %3;" : "=r"(word) : "r"(a), "r"(b), "r"(above));
    } else {
      asm("cvt.pack.sat.s8.s32.b32 %0, %2, %1, %3;" : "=r"(word) : "r"(a), "r"(b), "r"(above));
    }
#else
    constexpr int kLowest = is_same<Code, u8> ? 0 : -128;
    const auto code = [](int x) { return u32(max(min(x, kLowest + 255), kLowest)) & 0xff; };
    word = code(a) | code(b) << 8 | above << 16;
#endif
  }
  return word;
}

template <class Code, int Count>
struct Packed<Saturating<Code>, Count> {
  static constexpr int kBytes = Count;
  u32 word[(Count + 3) / 4];

  static Packed of(const f32* values) {
    Packed packed;
#pragma unroll
    for (int i = 0; i < Count; i += 4) {
      const u32 upper = Count > 2 ? pack_codes<Code>(values[i + 2], values[i + 3], 0) : 0;
      packed.word[i / 4] = pack_codes<Code>(values[i], Count > 1 ? values[i + 1] : 0, upper);
    }
    return packed;
  }
};

}  // namespace ingot::cuda
