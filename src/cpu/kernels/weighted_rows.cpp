#include "cpu/kernels/weighted_rows.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/weighted_rows.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

template <int Vectors>
HWY_INLINE void sum_vectors(std::span<const WeightedRow> rows, int64_t first, int64_t left, float* sums,
                            bool accumulates) {
  Vector totals[Vectors];
  for (int v = 0; v < Vectors; ++v)
    totals[v] = accumulates ? load_up_to(sums + first + v * kLanes, left) : zeros();
  for (const auto& [row, weight] : rows) {
    for (int v = 0; v < Vectors; ++v)
      totals[v] = hn::MulAdd(load_up_to(row + first + v * kLanes, left), splat(weight), totals[v]);
  }
  for (int v = 0; v < Vectors; ++v) store_up_to(totals[v], sums + first + v * kLanes, left);
}

void sum_rows(std::span<const WeightedRow> rows, int64_t length, float* sums, bool accumulates) {
  constexpr int kVectors = 4;
  int64_t i = 0;
  for (; i + kVectors * kLanes <= length; i += kVectors * kLanes)
    sum_vectors<kVectors>(rows, i, kLanes, sums, accumulates);
  for (; i < length; i += kLanes) sum_vectors<1>(rows, i, length - i, sums, accumulates);
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void sum_weighted_rows(std::span<const WeightedRow> rows, std::int64_t length, float* sums,
                       bool accumulates) {
  INGOT_DISPATCH(sum_rows)(rows, length, sums, accumulates);
}

}  // namespace ingot::cpu
#endif
