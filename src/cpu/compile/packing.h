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
  // See Product. Unless it is f32, the weight's last depth axis is whole words.
  DType operands = DType::f32;
  Dim is_needed = 1;  // Otherwise a run does not pack it.

  int batch_axes() const { return static_cast<int>(shape.size()) - depth_axes - 1; }
};

// A constant that a product stores as panels.
struct PackedMatrix {
  Value constant;
  MatrixView view;
};

// The left operand of a product of `operands`, as a tensor of words along the innermost axis of `order`. For
// bf16, this adds a step that rounds it, dense in that order.
Operand as_words(const Operand& tensor, DType operands, const AxisOrder& order, BlockBuilder& block);
// Whether a tensor of bytes that is contiguous along `axis` can be read as words where it lies.
bool is_aligned_to_words(const Layout& bytes, int axis);

// Whether matrices of bf16 have a depth that can be read as words where it lies.
bool has_pairs_of_bf16(const Operand& matrices);

// [batch..., panels, depth..., kPanelWidth]. Unless the operands are f32, the last depth axis counts words,
// and one more axis follows, within a word.
Value panels_of(Value constant, const MatrixView& view);
// A constant is packed while building, by views and padding that an engine can undo. Anything else is packed
// by a step that this adds, and its layout must allow the reshape.
Packed pack(const Operand& weight, const MatrixView& view, BlockBuilder& block);
// The same elements, with the view's axes.
Operand as_viewed(Operand weight, const MatrixView& view);

}  // namespace ingot::cpu
