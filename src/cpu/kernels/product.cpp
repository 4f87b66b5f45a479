#include "cpu/kernels/product.h"

#include <unistd.h>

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

// A narrower tile keeps a shallow slice of its weights in the first-level cache.
bool spans_a_strip() { return kMostVectors * kLanes == kStripWidth; }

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

std::int64_t cache_words() {
  constexpr std::int64_t kSmallest = 256 << 10;
  static const std::int64_t bytes = std::max<std::int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), kSmallest);
  return bytes / sizeof(float);
}

std::int64_t slice_depth(DType operands) {
  constexpr std::int64_t kDeepSlice = 1024;
  // This slice's weights and the next one's take half of the cache at most.
  const bool has_room = 4 * kDeepSlice * kStripWidth <= cache_words();
  return operands == DType::f32 && has_room && INGOT_DISPATCH(spans_a_strip)() ? kDeepSlice : kSliceDepth;
}

}  // namespace ingot::cpu
#endif
