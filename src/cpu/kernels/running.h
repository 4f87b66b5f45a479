#pragma once

#include "cpu/kernels/loops.h"

namespace ingot::cpu {

constexpr std::int64_t kMostScannedColumns = 256;

// The running sum or product down some columns of a matrix.
struct ColumnScan {
  const void* input;
  void* output;
  DType dtype;
  bool multiplies;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
};

void scan_columns(const ColumnScan& scan);

}  // namespace ingot::cpu
