// Each function appends the steps of one kind of task.
#pragma once

#include "ir/ops/map.h"
#include "ir/ops/ordered.h"
#include "lower/block_builder.h"

namespace ingot::cpu {

void emit_map(const Map& map, std::span<const Operand> inputs, const Operand& output, BlockBuilder& block);
void emit_scan(const Scan& scan, const Task& task, BlockBuilder& block);
void emit_sort(const Sort& sort, const Task& task, BlockBuilder& block);
void emit_scatter(const Scatter& scatter, const Task& task, BlockBuilder& block);

// The operations of a program, for a step's name: "add + max".
std::string summary_of(const Program& program);

}  // namespace ingot::cpu
