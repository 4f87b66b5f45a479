// A product of few rows with a matrix that is not packed, at the speed of reading that matrix once.
#pragma once

#include "cpu/kernels/destination.h"
#include "ingot/dtype.h"

namespace ingot::cpu {

// Each row of `left` and each column of `right` is contiguous.
struct DotProducts {
  std::int64_t rows, columns, depth;
  const float* left;
  std::int64_t row_stride;
  const void* right;
  DType right_type;  // f32, f16 or bf16.
  std::int64_t column_stride;
  Destination destination;
};

void multiply_unpacked(const DotProducts& product);

}  // namespace ingot::cpu
