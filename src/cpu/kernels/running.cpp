#include "cpu/kernels/running.h"

#include <algorithm>

#include "cpu/kernels/arithmetic_types.h"
#include "cpu/kernels/scalar.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/running.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

template <class T, bool Multiplies>
void scan_typed(const ColumnScan& scan) {
  // A running f32 total would drift over a long column.
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  const auto combine = [](Total a, Total b) { return Multiplies ? scalar::mul(a, b) : scalar::add(a, b); };
  const T* __restrict input = static_cast<const T*>(scan.input);
  T* __restrict output = static_cast<T*>(scan.output);
  const int64_t stride = scan.row_stride;
  const int64_t end = scan.rows * stride;
  const int64_t columns = scan.columns;
  if (columns == 1) {
    Total total = Multiplies ? 1 : 0;
    for (int64_t i = 0; i < end; i += stride) output[i] = static_cast<T>(total = combine(total, input[i]));
    return;
  }
  Total totals[kMostScannedColumns];
  std::fill_n(totals, columns, Multiplies ? 1 : 0);
  for (int64_t row = 0; row < end; row += stride) {
    for (int64_t i = 0; i < columns; ++i)
      output[row + i] = static_cast<T>(totals[i] = combine(totals[i], input[row + i]));
  }
}

void scan_any(const ColumnScan& scan) {
  with_arithmetic_type(scan.dtype, [&]<class T>(T) {
    scan.multiplies ? scan_typed<T, true>(scan) : scan_typed<T, false>(scan);
  });
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void scan_columns(const ColumnScan& scan) { INGOT_DISPATCH(scan_any)(scan); }

}  // namespace ingot::cpu
#endif
