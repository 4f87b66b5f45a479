// Each function appends the steps of one kind of task.
#pragma once

#include "ir/ops/composites.h"
#include "ir/ops/map.h"
#include "ir/ops/ordered.h"
#include "ir/ops/quantized.h"
#include "ir/ops/recurrence.h"
#include "lower/block_builder.h"

namespace ingot::cpu {

void emit_map(const Map& map, std::span<const Operand> inputs, const Operand& output, BlockBuilder& block);
void emit_scan(const Scan& scan, const Task& task, BlockBuilder& block);
void emit_sort(const Sort& sort, const Task& task, BlockBuilder& block);
void emit_scatter(const Scatter& scatter, const Task& task, BlockBuilder& block);
void emit_suppress(const Suppress& suppress, const Task& task, BlockBuilder& block);
// For `operands`, see Product. With bf16, the tensors themselves stay f32.
void emit_matmul(const Task& task, DType operands, BlockBuilder& block);
void emit_coded_matmul(const PackedMatMul& op, const Task& task, BlockBuilder& block);
void emit_conv(const Conv& conv, const Task& task, DType operands, BlockBuilder& block);
void emit_depthwise(const Conv& conv, const Task& task, BlockBuilder& block);
void emit_pool(const Pool& pool, const Task& task, BlockBuilder& block);
void emit_attention(const Attention& attention, const Task& task, DType operands, BlockBuilder& block);
void emit_recurrence(const Recurrence& recurrence, const Task& task, BlockBuilder& block);

// `weights` is their shape.
bool is_depthwise(const Conv& conv, const Dims& weights);
// Whether it is a max pool of u8 or i8.
bool pools_bytes(const Node& node);
// Whether no word of its codes spans two blocks.
bool has_whole_words(const PackedMatMul& op, const Dim& depth);
// The time that a convolution in f32 takes at its typical size, as a share of the direct method's.
double share_left_by_winograd(const Conv& conv, const Dims& weights, const Dims& result);

// The operations of a program, for a step's name: "add + max".
std::string summary_of(const Program& program);

}  // namespace ingot::cpu
