#include "cpu/kernels/dot_products.h"

#include <algorithm>

#include "base/element.h"
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/dot_products.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// Several streams from memory at once, and their sums with those rows still fit in the registers.
constexpr int kDotColumns = 4;
constexpr int kDotRows = kRegisters / 8;

HWY_INLINE void finish_sum(const Destination& place, float sum) {
  if (place.bias != nullptr) sum += *place.bias;
  if (place.residual != nullptr) sum += *place.residual;
  *place.data = sum < place.low ? place.low : sum > place.high ? place.high : sum;  // A NaN stays.
}

HWY_INLINE Vector load_weights(const float* from, int64_t count) { return load_up_to(from, count); }

template <class Narrow>
HWY_INLINE Vector load_weights(const Narrow* from, int64_t count) {
  const hn::Rebind<Narrow, Floats> narrow;
  if (count == kLanes) return hn::PromoteTo(Floats(), hn::LoadU(narrow, from));
  Narrow padded[kLanes] = {};
  std::copy_n(from, count, padded);
  return hn::PromoteTo(Floats(), hn::LoadU(narrow, padded));
}

#if HWY_TARGET == HWY_EMU128  // Its f16 has no infinity.
HWY_INLINE Vector load_weights(const hwy::float16_t* from, int64_t count) {
  Element elements[kLanes] = {};
  load_elements(DType::f16, reinterpret_cast<const std::byte*>(from), 1, elements, count);
  float lanes[kLanes];
  for (int i = 0; i < kLanes; ++i) lanes[i] = static_cast<float>(elements[i].real);
  return load(lanes);
}
#endif

template <class Weight, int Rows>
HWY_INLINE void dot_tile(const DotProducts& product, int64_t row, int64_t column) {
  // Beyond the last column, that one is read again and not stored.
  const Weight* columns[kDotColumns];
  Vector sums[Rows][kDotColumns];
  for (int j = 0; j < kDotColumns; ++j) {
    columns[j] = static_cast<const Weight*>(product.right) +
                 std::min(column + j, product.columns - 1) * product.column_stride;
    for (int i = 0; i < Rows; ++i) sums[i][j] = zeros();
  }
  const float* left = product.left + row * product.row_stride;
  const auto add = [&](int64_t at, int64_t count) HWY_ATTR {
    for (int j = 0; j < kDotColumns; ++j) {
      prefetch_far(columns[j] + kDotColumns * product.column_stride + at);
      const Vector weights = load_weights(columns[j] + at, count);
      for (int i = 0; i < Rows; ++i)
        sums[i][j] = hn::MulAdd(load_up_to(left + i * product.row_stride + at, count), weights, sums[i][j]);
    }
  };
  int64_t at = 0;
  for (; at + kLanes <= product.depth; at += kLanes) add(at, kLanes);
  if (at < product.depth) add(at, product.depth - at);

  for (int i = 0; i < Rows; ++i) {
    for (int j = 0; j < kDotColumns; ++j) {
      if (column + j < product.columns)
        finish_sum(product.destination.at(row + i, column + j), sum_of_lanes(sums[i][j]));
    }
  }
}

template <class Weight>
void dot_columns(const DotProducts& product) {
  for (int64_t column = 0; column < product.columns; column += kDotColumns) {
    int64_t row = 0;
    for (; row + kDotRows <= product.rows; row += kDotRows) dot_tile<Weight, kDotRows>(product, row, column);
    for (; row < product.rows; ++row) dot_tile<Weight, 1>(product, row, column);
  }
}

void dot_all(const DotProducts& product) {
  if (product.right_type == DType::bf16) return dot_columns<hwy::bfloat16_t>(product);
  if (product.right_type == DType::f16) return dot_columns<hwy::float16_t>(product);
  dot_columns<float>(product);
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void multiply_unpacked(const DotProducts& product) { INGOT_DISPATCH(dot_all)(product); }

}  // namespace ingot::cpu
#endif
