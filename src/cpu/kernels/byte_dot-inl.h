// Arithmetic for tiles (see tile-inl.h) on words of four bytes: u8 on the left, and i8 on the right.
#if defined(INGOT_BYTE_DOT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_BYTE_DOT_INL_H
#undef INGOT_BYTE_DOT_INL_H
#else
#define INGOT_BYTE_DOT_INL_H
#endif

#include <array>

#include "cpu/kernels/extensions.h"
#include "cpu/kernels/widened-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

// Highway has no targets with the instructions here, and intrinsics would need them. Given intrinsics, GCC
// also moves the sums from register to register.
struct FourBytes {
#if HWY_TARGET == HWY_AVX3
  static constexpr Extension kNeeds = Extension::avx512_vnni;
#elif HWY_TARGET == HWY_AVX2
  static constexpr Extension kNeeds = Extension::avx_vnni;
#elif HWY_ARCH_ARM_A64
  static constexpr Extension kNeeds = Extension::neon_dot_product;
#else
  static constexpr Extension kNeeds = Extension::none;
#endif
  static constexpr int kUnroll = HWY_TARGET == HWY_AVX2 ? 4 : 1;
  // NEON's instruction wants both sides signed, so 128 is taken off each byte on the left. The caller makes
  // up for that by subtracting the sums that zeros give.
  static constexpr bool kCentersLeft = kNeeds == Extension::neon_dot_product;

  static HWY_INLINE Vector multiply_add([[maybe_unused]] Vector a, [[maybe_unused]] Vector b, Vector sum) {
#if HWY_TARGET == HWY_AVX3
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_AVX2
    asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#elif HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
    const Vector centered = hn::Xor(a, hn::BitCast(Floats(), hn::Set(Words(), 0x80808080)));
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(centered.raw), "w"(b.raw));
#endif
    return sum;
  }
};

inline bool has_four_bytes() { return FourBytes::kNeeds != Extension::none && can_use(FourBytes::kNeeds); }

struct TwoShorts {
  static constexpr int kUnroll = HWY_TARGET == HWY_AVX2 ? 2 : 1;
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    Vector products;
    asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                 : "+v"(sum.raw), "=&v"(products.raw)
                 : "v"(a.raw), "v"(b.raw));
    return sum;
#else
    const IntegerVector x = as_integers(a);
    const IntegerVector y = as_integers(b);
    const IntegerVector lows =
        hn::ShiftRight<16>(hn::ShiftLeft<16>(x)) * hn::ShiftRight<16>(hn::ShiftLeft<16>(y));
    const IntegerVector highs = hn::ShiftRight<16>(x) * hn::ShiftRight<16>(y);
    return as_floats(as_integers(sum) + lows + highs);
#endif
  }
};

// The even bytes and the odd ones become pairs of i16, whose products cannot saturate.
struct BytesToShorts {
  static HWY_INLINE Halves left(Vector bytes) {
    const auto words = hn::BitCast(Words(), bytes);
    const auto even = hn::Set(Words(), 0x00ff00ff);
#if HWY_TARGET == HWY_SCALAR
    const auto odd = hn::ShiftRight<8>(words) & even;
#else
    const auto odd = hn::ShiftRight<8>(hn::BitCast(hn::Repartition<std::uint16_t, Floats>(), bytes));
#endif
    return {hn::BitCast(Floats(), words & even), hn::BitCast(Floats(), odd)};
  }

  static HWY_INLINE Halves right(Vector bytes) {
#if HWY_TARGET == HWY_SCALAR
    const auto extend_signs = [](Vector shorts) {
      const auto words = hn::BitCast(Words(), shorts);
      return hn::BitCast(Floats(), words | (words & hn::Set(Words(), 0x00800080)) * hn::Set(Words(), 0x1fe));
    };
    return {extend_signs(left(bytes).first), extend_signs(left(bytes).second)};
#else
    const auto shorts = hn::BitCast(hn::Repartition<std::int16_t, Floats>(), bytes);
    return {hn::BitCast(Floats(), hn::ShiftRight<8>(hn::ShiftLeft<8>(shorts))),
            hn::BitCast(Floats(), hn::ShiftRight<8>(shorts))};
#endif
  }
};

// Adds to a row of sums the products of one word, as shorts, with its row of the weights.
HWY_INLINE void add_widened_word(Halves word, Panels weights, std::int64_t columns, float* sums) {
  for (std::int64_t column = 0; column < columns; column += kLanes) {
    const Halves right = BytesToShorts::right(load(column_of(weights, column)));
    Vector sum = load_up_to(sums + column, columns - column);
    sum = TwoShorts::multiply_add(word.first, right.first, sum);
    sum = TwoShorts::multiply_add(word.second, right.second, sum);
    store_up_to(sum, sums + column, columns - column);
  }
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
// With i8 on the left, and u8 on the right. The sum of each pair of products must fit in 16 bits.
struct PairsOfBytes {
  static constexpr int kUnroll = HWY_TARGET == HWY_AVX2 ? 2 : 1;
  // In memory, since a tile has no register left.
  HWY_ALIGN static constexpr auto kPairsOfOnes = [] {
    std::array<std::int32_t, kLanes> pairs{};
    pairs.fill(0x10001);
    return pairs;
  }();

  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
    Vector products;
    asm volatile("vpmaddubsw %2, %3, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
                 : "+v"(sum.raw), "=&v"(products.raw)
                 : "v"(a.raw), "v"(b.raw), "m"(kPairsOfOnes));
    return sum;
  }
};

#endif

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
