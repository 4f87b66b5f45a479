#include "cpu/kernels/byte_product.h"

#include "cpu/kernels/extensions.h"
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/byte_product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/widened-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// Highway has no targets with the instructions here, and intrinsics would need them. Given intrinsics, GCC
// also moves the sums from register to register.
#if HWY_TARGET == HWY_AVX3

constexpr Extension kByteInstruction = Extension::avx512_vnni;

struct FourBytes {
  static constexpr int kUnroll = 1;
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};

void multiply_natively(const Product& product) { cover_with_tiles<FourBytes>(product); }

#elif HWY_TARGET == HWY_AVX2

constexpr Extension kByteInstruction = Extension::avx_vnni;

struct FourBytes {
  static constexpr int kUnroll = 4;
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
    asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
    return sum;
  }
};

void multiply_natively(const Product& product) { cover_with_tiles<FourBytes>(product); }

#elif HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128

constexpr Extension kByteInstruction = Extension::neon_dot_product;

// The instruction wants both sides signed, so this takes 128 off each byte on the left.
struct FourBytesLess128 {
  static constexpr int kUnroll = 1;
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
    const Vector centered = hn::Xor(a, hn::BitCast(Floats(), hn::Set(Words(), 0x80808080)));
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(centered.raw), "w"(b.raw));
    return sum;
  }
};

void multiply_natively(const Product& product) {
  cover_with_tiles<FourBytesLess128>(product);
  const Vector zero_bytes = zeros();
  for (int64_t column = 0; column < product.columns; column += kLanes) {
    const float* weights =
        product.right.data + column / kPanelWidth * product.right.stride + column % kPanelWidth;
    Vector lacking = zeros();
    for (int64_t k = 0; k < product.taps * product.depth; ++k)
      lacking = FourBytesLess128::multiply_add(zero_bytes, load(weights + k * kPanelWidth), lacking);

    const int64_t left = product.columns - column;
    for (int64_t row = 0; row < product.rows; ++row) {
      float* sums = product.destination.at(row, column).data;
      store_up_to(as_floats(as_integers(load_up_to(sums, left)) - as_integers(lacking)), sums, left);
    }
  }
}

#else

constexpr Extension kByteInstruction = Extension::none;

void multiply_natively(const Product& /*product*/) {}

#endif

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
    return hn::BitCast(Floats(), hn::BitCast(Words(), sum) + hn::BitCast(Words(), lows + highs));
#endif
  }
};

// The even bytes and the odd ones become pairs of i16. x86's older instruction on bytes would saturate.
struct BytesToShorts {
  static HWY_INLINE Halves left(Vector bytes) {
    const auto words = hn::BitCast(Words(), bytes);
    const auto even = hn::Set(Words(), 0x00ff00ff);
    return {hn::BitCast(Floats(), words & even), hn::BitCast(Floats(), hn::ShiftRight<8>(words) & even)};
  }

  static HWY_INLINE Halves right(Vector bytes) {
    const Halves halves = left(bytes);
    return {extend_signs(halves.first), extend_signs(halves.second)};
  }

  static void multiply(const Product& product) { cover_with_tiles<TwoShorts>(product); }

 private:
  static HWY_INLINE Vector extend_signs(Vector shorts) {
    const auto words = hn::BitCast(Words(), shorts);
    const auto signs = words & hn::Set(Words(), 0x00800080);
    return hn::BitCast(Floats(), words | (hn::ShiftLeft<9>(signs) - hn::ShiftLeft<1>(signs)));
  }
};

bool is_native() { return can_use(kByteInstruction); }

void multiply_strip(const Product& product) {
  if (is_native()) return multiply_natively(product);
  multiply_widened<BytesToShorts>(product);
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

bool has_byte_instruction() { return INGOT_DISPATCH(is_native)(); }

void multiply_bytes(const Product& product) { INGOT_DISPATCH(multiply_strip)(product); }

}  // namespace ingot::cpu
#endif
