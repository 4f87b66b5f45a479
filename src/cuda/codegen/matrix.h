#pragma once

#include "cuda/codegen/kernel_builder.h"
#include "lower/block_builder.h"

namespace ingot::cuda {

// A tensor of a product's shape, as rows and columns.
struct Matrix {
  Matrix(const Operand& operand, int column_axis);

  // Whether TMA can move it: floats of 16 or 32 bits, or whole chunks of bytes, in aligned rows, equally far
  // apart.
  bool is_plain() const;
  // Whether all its rows are the same, and known while building.
  bool is_constant_row() const;
  // Such a row in f32, with zeros for a tile beyond the last column.
  Value padded_row() const;
  // A count of its elements as TMA counts them: bytes go in pairs.
  Dim in_pairs(const Dim& count) const;
  TensorMapSpec tensor_map(BlockBuilder& block, int box_rows, int box_columns = 64) const;

  Operand operand;
  Dim rows;
  Dim columns;
  Dim column_stride;
  // The other axes, outermost first, merged where they nest.
  Dims row_sizes;
  Dims row_strides;
};

}  // namespace ingot::cuda
