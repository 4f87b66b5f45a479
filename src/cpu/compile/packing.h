// Right-hand matrices in the panels that the product kernel reads (cpu/kernels/product.h).
#pragma once

#include "lower/block_builder.h"

namespace ingot::cpu {

struct Packed {
  plan::Address address;
  Dims batch_strides;  // In elements.
};

// Reshapes a weight to `shape`, and reorders its axes as [batch..., depth..., columns]. Both kinds of packing
// start from this, so that a constant and a tensor of the run end in the same layout.
struct MatrixView {
  Dims shape;
  AxisOrder order;
  int depth_axes = 1;
  DType dtype = DType::f32;  // Or bf16 or i16, in pairs, for a constant whose last depth axis is even.
};

// The type in which to multiply by these weights. A 16-bit one costs a pass over the other operand.
DType operand_type(const Operand& weights, const Dim& depth, const Dim& columns, DType precision);

// Adds a step that copies a tensor to a 16-bit type, dense in `order`, and returns that as a tensor of pairs
// along its innermost axis.
Operand to_pairs(const Operand& tensor, DType dtype, const AxisOrder& order, BlockBuilder& block);

// A constant is packed while building, by views and padding that an engine can undo. Anything else is packed
// by a step that this adds, and its layout must allow the reshape.
Packed pack(const Operand& weight, const MatrixView& view, BlockBuilder& block);

}  // namespace ingot::cpu
