// Matrix products of f64 and i32, which no network is made of, but models from NumPy are.
#pragma once

#include "cpu/kernels/loops.h"

namespace ingot::cpu {

constexpr std::int64_t kPlainStripBytes = 256;
constexpr std::int64_t kPlainSliceDepth = 128;

// The columns take at most kPlainStripBytes. Those of `left` and `result` are contiguous.
struct PlainProduct {
  DType dtype;
  std::int64_t rows, columns, depth;
  Tile left, right, result;
};

void multiply_plainly(const PlainProduct& product);

}  // namespace ingot::cpu
