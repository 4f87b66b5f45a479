#include "cpu/kernels/product.h"

#include "cpu/kernels/pairs.h"
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

struct SinglePrecision {
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) { return hn::MulAdd(a, b, sum); }
};

void multiply_strip(const Product& product) { cover_with_tiles<SinglePrecision>(product); }

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void multiply(const Product& product) {
  if (product.operands == DType::bf16) return multiply_bf16_pairs(product);
  if (product.operands == DType::i16) return multiply_i16_pairs(product);
  INGOT_DISPATCH(multiply_strip)(product);
}

}  // namespace ingot::cpu
#endif
