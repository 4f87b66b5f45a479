// What the CPU's kernel families are made of. backend.cpp lists them.
#pragma once

#include "cpu/compile/packing.h"
#include "ir/ops/composites.h"
#include "ir/ops/map.h"
#include "ir/ops/ordered.h"
#include "ir/ops/quantized.h"
#include "ir/ops/recurrence.h"
#include "lower/block_builder.h"

namespace ingot::cpu {

struct Family : KernelFamily {
  bool (*accepts)(const Node& node);
  // For `operands`, see Product. With bf16, the tensors themselves stay f32.
  void (*emit)(const Task& task, DType operands, BlockBuilder& block);
  // Whether multiplying in bf16 repays rounding the operands.
  bool (*gains_from_bf16)(const Task& task) = nullptr;
  // The matrices that it stores for a node, unless it multiplies in bf16.
  std::vector<PackedMatrix> (*packed_matrices)(const Node& node) = nullptr;
};

// For Family::accepts.
template <class T>
bool is_a(const Node& node) {
  return anchor_as<T>(node) != nullptr;
}
// Whether its first operand is a float that is computed in f32.
bool has_real_operands(const Node& node);
bool is_supported(const Window& window);

// For KernelFamily::can_read and can_write.
bool has_contiguous_rows(const Node& node, int index, const Operand& operand);
bool has_contiguous_channels(const Node& node, int index, const Operand& operand);
bool has_contiguous_pixels(const Node& node, int index, const Operand& operand);
bool can_read_for_matmul(const Node& node, int index, const Operand& operand);

// Rounding to bf16 costs a pass over the left operand, which only a wide layer repays.
bool is_wide_layer(std::int64_t depth, std::int64_t columns);

// Steps that one family adds for another.
void emit_map(const Map& map, std::span<const Operand> inputs, const Operand& output, BlockBuilder& block);
void emit_depthwise(const Conv& conv, const Task& task, BlockBuilder& block);

// `weights` is their shape.
bool is_depthwise(const Conv& conv, const Dims& weights);
// Whether it is a max pool of u8 or i8.
bool pools_bytes(const Node& node);

// The time that a convolution in f32 takes at its typical size, as a share of the direct method's.
double share_left_by_winograd(const Conv& conv, const Dims& weights, const Dims& result);

// The operations of a program, for a step's name: "add + max".
std::string summary_of(const Program& program);

}  // namespace ingot::cpu
