#include "cpu/kernels/pairs.h"
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/i16_pairs.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE IntegerVector sum_of_pair_products(IntegerVector a, IntegerVector b) {
#if HWY_TARGET == HWY_AVX3
  return {_mm512_madd_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_madd_epi16(a.raw, b.raw)};
#else
  return hn::ShiftRight<16>(hn::ShiftLeft<16>(a)) * hn::ShiftRight<16>(hn::ShiftLeft<16>(b)) +
         hn::ShiftRight<16>(a) * hn::ShiftRight<16>(b);
#endif
}

struct ShortPairs {
  static constexpr int kUnroll = 1;
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
    return as_floats(as_integers(sum) + sum_of_pair_products(as_integers(a), as_integers(b)));
  }
};

void multiply_strip(const Product& product) { cover_with_tiles<ShortPairs>(product); }

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void multiply_i16_pairs(const Product& product) { INGOT_DISPATCH(multiply_strip)(product); }

}  // namespace ingot::cpu
#endif
