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
  bool in_pairs = false;  // Of bf16. Only for a constant whose last depth axis is even.
};

// Whether a product by these weights is worth doing in pairs of bf16, which costs a pass over its input.
bool suits_pairs(const Operand& weights, const Dim& depth, const Dim& columns);

// Adds a step that copies a tensor to bf16, dense in `order`, and returns that as a tensor of pairs along its
// innermost axis.
Operand to_pairs(const Operand& tensor, const AxisOrder& order, BlockBuilder& block);

// A constant is packed while building, by views and padding that an engine can undo. Anything else is packed
// by a step that this adds, and its layout must allow the reshape.
Packed pack(const Operand& weight, const MatrixView& view, BlockBuilder& block);

}  // namespace ingot::cpu
