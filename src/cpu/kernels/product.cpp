#include "cpu/kernels/product.h"

#include "cpu/kernels/amx.h"
#include "cpu/kernels/byte_product.h"
#include "cpu/kernels/pairs.h"
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX2
struct SinglePrecision {
  // A step of a tile is six cycles, too few to hide the loop's own instructions.
  static constexpr int kUnroll = 4;
  // Given the intrinsic, GCC moves the sums from register to register, and spills.
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
    return sum;
  }
};
#else
struct SinglePrecision {
  static constexpr int kUnroll = 1;
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) { return hn::MulAdd(a, b, sum); }
};
#endif

void multiply_strip(const Product& product) { cover_with_tiles<SinglePrecision>(product); }

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void multiply(const Product& product) {
  if (product.operands != DType::f32 && suits_amx(product)) return multiply_on_amx(product);
  if (product.operands == DType::bf16) return multiply_bf16_pairs(product);
  if (product.operands == DType::u8) return multiply_bytes(product);
  INGOT_DISPATCH(multiply_strip)(product);
}

}  // namespace ingot::cpu
#endif
