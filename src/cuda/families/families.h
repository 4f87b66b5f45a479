// The kernel families. Each `can_` says which nodes its `emit_` takes.
#pragma once

#include "cuda/families/emitter.h"
#include "ir/code_source.h"
#include "ir/ops/map.h"
#include "ir/ops/ordered.h"

namespace ingot::cuda {

void emit_region(const Emitter& emitter, const Map& map, std::span<const Operand> inputs,
                 std::span<const Operand> outputs);

// Whether `axis` is contiguous, and all else keeps its rows aligned to 16 bytes, as TMA and cp.async need.
bool has_aligned_rows(const Operand& operand, int axis);

// MatMul and Conv, in f32, in a 16-bit float or of codes.
bool can_multiply(const Node& node, const Target& target);
// See Backend::gains_from_8_bits.
bool is_faster_in_8_bits(const Node& node, CodeSource source, const Target& target);
bool can_read_for_product(const Node& node, int index, const Operand& operand);
void emit_product(const Emitter& emitter, const Task& task);

bool can_multiply_packed(const Node& node);
void emit_packed_product(const Emitter& emitter, const Task& task);

// Attention, given that it will be in a 16-bit float.
bool can_attend(const Node& node, const Target& target);
bool is_attention_layout(const Operand& operand);
void emit_attention(const Emitter& emitter, const Task& task);

bool can_recur(const Node& node);
void emit_recurrence(const Emitter& emitter, const Task& task);

// Any primitive of ir/ops/ordered.h.
void emit_ordered(const Emitter& emitter, const Task& task);
void emit_suppress(const Emitter& emitter, const Suppress& suppress, const Task& task);

// The convolution that prepare_graph makes of this one.
const Node& restated(const Node& convolution);

// Restates convolutions and reductions in the forms that these kernels are fast at.
void prepare_graph(Graph& graph, const Target& target);

}  // namespace ingot::cuda
