// Each function appends the steps of one kind of task.
#pragma once

#include "ir/ops/composites.h"
#include "ir/ops/map.h"
#include "ir/ops/ordered.h"
#include "ir/ops/recurrence.h"
#include "lower/block_builder.h"

namespace ingot::cpu {

void emit_map(const Map& map, std::span<const Operand> inputs, const Operand& output, BlockBuilder& block);
void emit_scan(const Scan& scan, const Task& task, BlockBuilder& block);
void emit_sort(const Sort& sort, const Task& task, BlockBuilder& block);
void emit_scatter(const Scatter& scatter, const Task& task, BlockBuilder& block);
// Under `precision` bf16, products round their operands to that type. Tensors stay f32.
void emit_matmul(const Task& task, DType precision, BlockBuilder& block);
void emit_conv(const Conv& conv, const Task& task, DType precision, BlockBuilder& block);
void emit_pool(const Pool& pool, const Task& task, BlockBuilder& block);
void emit_attention(const Attention& attention, const Task& task, DType precision, BlockBuilder& block);
void emit_recurrence(const Recurrence& recurrence, const Task& task, BlockBuilder& block);

// Whether a convolution copies its input itself, and so takes any layout.
bool stages_input(const Conv& conv, const Dim& channels);

// The operations of a program, for a step's name: "add + max".
std::string summary_of(const Program& program);

}  // namespace ingot::cpu
