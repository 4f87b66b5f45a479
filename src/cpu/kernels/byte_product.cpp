#include "cpu/kernels/byte_product.h"

#include "cpu/kernels/centered_bytes.h"
#include "cpu/kernels/small_bytes.h"
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/byte_product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/byte_dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// See FourBytes::kCentersLeft.
[[maybe_unused]] void undo_centering(const Product& product) {
  for (int64_t column = 0; column < product.columns; column += kLanes) {
    const float* weights = column_of(product.right, column);
    Vector of_zeros = zeros();
    for (int64_t k = 0; k < product.taps * product.depth; ++k)
      of_zeros = FourBytes::multiply_add(zeros(), load(weights + k * kPanelWidth), of_zeros);

    const int64_t left = product.columns - column;
    for (int64_t row = 0; row < product.rows; ++row) {
      float* sums = product.destination.at(row, column).data;
      store_up_to(as_floats(as_integers(load_up_to(sums, left)) - as_integers(of_zeros)), sums, left);
    }
  }
}

struct ProductOfShorts : BytesToShorts {
  static void multiply(const Product& product) { cover_with_tiles<TwoShorts>(product); }
};

void multiply_strip(const Product& product) {
  if (!has_four_bytes()) {
    // Centering has a cost for each sum, which a shallow product does not repay.
    if (try_multiply_small(product)) return;
    if (product.taps * product.depth <= kWidenedDepth || !try_multiply_centered(product))
      multiply_widened<ProductOfShorts>(product);
    return;
  }
  if constexpr (FourBytes::kNeeds != Extension::none) cover_with_tiles<FourBytes>(product);
  if constexpr (FourBytes::kCentersLeft) undo_centering(product);
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

bool has_byte_instruction() { return INGOT_DISPATCH(has_four_bytes)(); }

void multiply_bytes(const Product& product) { INGOT_DISPATCH(multiply_strip)(product); }

}  // namespace ingot::cpu
#endif
