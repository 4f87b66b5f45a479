#include "cpu/compile/packing.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "cpu/compile/family.h"
#include "cpu/compile/launch_writer.h"
#include "cpu/kernels/byte_product.h"
#include "cpu/run/launches.h"
#include "ir/build.h"

namespace ingot::cpu {
namespace {

// [batch..., depth..., columns] -> [batch..., panels, depth..., kPanelWidth]
Value to_panels(Value matrices, int batch_axes) {
  const Dim panels = ceil_div(matrices.dim(-1), kPanelWidth);
  Dims shape = matrices.shape();
  shape.back() = panels;
  shape.emplace_back(kPanelWidth);
  const Value padded = pad_to(matrices, matrices.rank() - 1, panels * kPanelWidth);
  return move_axis(reshape(padded, shape), matrices.rank() - 1, batch_axes);
}

std::int64_t elements_per_word(DType type) {
  return kBytesPerWord / static_cast<std::int64_t>(size_of(type));
}

// [..., depth, kPanelWidth] -> [..., depth / count, kPanelWidth, count]
Value join_rows(Value panels, std::int64_t count) {
  Dims shape = panels.shape();
  shape[shape.size() - 2] = floor_div(panels.dim(-2), count);
  shape.insert(shape.end() - 1, count);
  return move_axis(reshape(panels, shape), -2, -1);
}

Packed pack_in_step(const Operand& weight, Layout matrices, int batch_axes, const Dim& is_needed,
                    BlockBuilder& block) {
  // A matrix that is broadcast over the batch is packed once.
  for (int axis = 0; axis < batch_axes; ++axis) {
    if (matrices.strides[axis] == 0) matrices.shape[axis] = 1;
  }
  Dims shape = matrices.shape;
  shape.back() = kPanelWidth;
  shape.insert(shape.begin() + batch_axes, ceil_div(matrices.shape.back(), kPanelWidth));
  const Dims strides = Layout::dense(shape).strides;
  const plan::Address panels = block.scratch(is_needed * product(shape) * 4);

  // To the kernel, all but the last depth axis are further batch axes.
  Dims panel_strides(strides.begin(), strides.end() - 2);
  std::rotate(panel_strides.begin() + batch_axes, panel_strides.begin() + batch_axes + 1,
              panel_strides.end());
  LaunchWriter launch(block);
  const PackConfig config{
      .shape = launch.sizes(matrices.shape),
      .matrices = {.address = launch.address(weight), .strides = launch.sizes(matrices.strides)},
      .panels = {.address = launch.address(panels), .strides = launch.sizes(panel_strides)}};
  block.add_step("pack", {launch.finish(config, is_needed)}, 0);
  return {panels, Dims(strides.begin(), strides.begin() + batch_axes)};
}

Packed pack_bytes_in_step(const Operand& bytes, BlockBuilder& block) {
  Layout matrices = bytes.layout;
  const int batch_axes = matrices.rank() - 2;
  for (int axis = 0; axis < batch_axes; ++axis) {
    if (matrices.strides[axis] == 0) matrices.shape[axis] = 1;
  }
  Dims words = matrices.shape;
  words[batch_axes] = floor_div(words[batch_axes], kBytesPerWord);
  words.back() = round_up(words.back(), kPanelWidth);
  const Dims strides = Layout::dense(words).strides;
  const plan::Address panels = block.scratch(product(words) * kBytesPerWord);
  LaunchWriter launch(block);
  const PackBytesConfig config{.shape = launch.sizes(matrices.shape),
                               .matrices = launch.tensor(bytes),
                               .panels = launch.address(panels)};
  launch.add_step("pack", config);
  return {panels, Dims(strides.begin(), strides.begin() + batch_axes)};
}

Operand pairs_as_words(const Operand& matrices, BlockBuilder& block) {
  AxisOrder order = row_major(matrices.layout.rank());
  std::iter_swap(order.end() - 2, order.end() - 1);
  return as_words(matrices, DType::bf16, order, block);
}

// In the order of its memory. Where it is not needed, it has no columns.
Operand widened(const Operand& matrices, const Dim& is_needed, BlockBuilder& block) {
  Operand narrow = matrices;
  narrow.layout.shape.back() = narrow.layout.shape.back() * is_needed;
  const Dims& shape = narrow.layout.shape;
  Operand wide = block.scratch_tensor(DType::f32, shape);
  wide.layout = Layout::dense(shape, matrices.layout.order());
  emit_map(Map(shape, Program::copy(narrow.dtype), DType::f32), {&narrow, 1}, wide, block);
  return wide;
}

}  // namespace

Operand as_words(const Operand& tensor, DType operands, const AxisOrder& order, BlockBuilder& block) {
  if (operands == DType::f32) return tensor;
  Operand words = tensor;
  Layout& layout = words.layout;
  if (operands != tensor.dtype) {
    words = block.scratch_tensor(operands, tensor.layout.shape);
    layout = Layout::dense(tensor.layout.shape, order);
    emit_map(Map(layout.shape, Program::copy(tensor.dtype), operands), {&tensor, 1}, words, block);
  }
  const std::int64_t count = elements_per_word(operands);
  words.dtype = DType::f32;
  layout.offset = floor_div(layout.offset, count);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    Dim& in_elements = axis == order.back() ? layout.shape[axis] : layout.strides[axis];
    in_elements = floor_div(in_elements, count);
  }
  return words;
}

bool is_aligned_to_words(const Layout& bytes, int axis) {
  for (int other = 0; other < bytes.rank(); ++other) {
    if (!provably(is_multiple(other == axis ? bytes.offset : bytes.strides[other], kBytesPerWord)))
      return false;
  }
  return true;
}

bool has_pairs_of_bf16(const Operand& matrices) {
  const Layout& layout = matrices.layout;
  const int depth = layout.rank() - 2;
  if (matrices.dtype != DType::bf16 || layout.strides[depth] != 1) return false;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (!provably(is_multiple(axis == depth ? layout.offset : layout.strides[axis], 2))) return false;
  }
  return true;
}

Operand as_viewed(Operand weight, const MatrixView& view) {
  const std::optional<Layout> reshaped =
      view.shape == weight.layout.shape ? weight.layout : weight.layout.reshaped(view.shape);
  INGOT_ASSERT(reshaped.has_value());
  weight.layout = reshaped->transposed(view.order);
  return weight;
}

Value panels_of(Value constant, const MatrixView& view) {
  const Value elements = view.operands == DType::bf16 ? cast(constant, DType::bf16) : constant;
  const Value panels = to_panels(transpose(reshape(elements, view.shape), view.order), view.batch_axes());
  return view.operands == DType::f32 ? panels : join_rows(panels, elements_per_word(view.operands));
}

Packed pack(const Operand& weight, const MatrixView& view, BlockBuilder& block) {
  const int batch_axes = view.batch_axes();
  if (weight.constant) {
    const Value panels = panels_of(weight.constant, view);
    Dims words = panels.shape();
    if (view.operands != DType::f32) words.pop_back();
    const Dims strides = Layout::dense(words).strides;
    return {block.weight(panels), Dims(strides.begin(), strides.begin() + batch_axes)};
  }
  if (view.operands == DType::u8) return pack_bytes_in_step(weight, block);
  Operand matrices = as_viewed(weight, view);
  if (weight.dtype != DType::f32) {
    matrices = view.operands == DType::bf16 ? pairs_as_words(matrices, block)
                                            : widened(matrices, view.is_needed, block);
  }
  return pack_in_step(matrices, matrices.layout, batch_axes, view.is_needed, block);
}

}  // namespace ingot::cpu
