#include "cuda/codegen/matrix.h"

#include <algorithm>

#include "base/dtype.h"
#include "cuda/codegen/expression.h"
#include "ir/build.h"

namespace ingot::cuda {

Matrix::Matrix(const Operand& operand, int column_axis)
    : operand(operand),
      rows(1),
      columns(operand.layout.shape[column_axis]),
      column_stride(operand.layout.strides[column_axis]) {
  for (int axis = 0; axis < operand.layout.rank(); ++axis) {
    const Dim& size = operand.layout.shape[axis];
    const Dim& stride = operand.layout.strides[axis];
    if (axis == column_axis || size == 1) continue;
    rows = rows * size;
    if (!row_sizes.empty() && row_strides.back() == stride * size) {
      row_sizes.back() = row_sizes.back() * size;
      row_strides.back() = stride;
    } else {
      row_sizes.push_back(size);
      row_strides.push_back(stride);
    }
  }
}

bool Matrix::is_plain() const {
  const bool is_float =
      operand.dtype == DType::f16 || operand.dtype == DType::bf16 || operand.dtype == DType::f32;
  const bool is_bytes = size_of(operand.dtype) == 1 && provably(is_multiple(columns, 16));
  if ((!is_float && !is_bytes) || operand.is_iota || row_sizes.size() > 1 ||
      (column_stride != 1 && columns != 1))
    return false;
  return (row_strides.empty() || row_strides[0].typical() > 0) &&
         provably(is_vector_aligned(operand.dtype, 16, operand.layout.offset, row_strides));
}

Dim Matrix::in_pairs(const Dim& count) const {
  return size_of(operand.dtype) == 1 ? floor_div(count, 2) : count;
}

TensorMapSpec Matrix::tensor_map(BlockBuilder& block, int box_rows, int box_columns) const {
  return {block.address(operand),
          {in_pairs(columns), rows},
          {row_strides.empty() ? round_up(columns, 8) : in_pairs(row_strides[0])},
          {static_cast<int>(in_pairs(box_columns).value()), box_rows}};
}

bool Matrix::is_constant_row() const {
  return operand.stored && operand.layout.offset.is_constant() && column_stride.is_constant() &&
         columns.is_constant() &&
         std::ranges::all_of(row_strides, [](const Dim& stride) { return stride == 0; });
}

Value Matrix::padded_row() const {
  constexpr std::int64_t kWidestTile = 256;
  constexpr std::int64_t kWidestRun = 8;
  const Value flat = reshape(operand.stored, {product(operand.stored.shape())});
  const Dim count = column_stride == 0 ? 1 : columns;
  const Value values = cast(slice(flat, 0, operand.layout.offset, count, column_stride), DType::f32);
  return pad_to(broadcast_to(values, {columns}), 0, round_up(columns, kWidestRun) + kWidestTile);
}

}  // namespace ingot::cuda
