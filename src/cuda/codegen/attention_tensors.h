// The members of Args for attention's tensors, where a kernel reaches them without TMA: a pointer, and the
// strides NAME_batch, NAME_head and NAME_position.
#pragma once

#include "cuda/codegen/kernel_builder.h"

namespace ingot::cuda {

// `query`, `key` and `value`.
void declare_attention_inputs(KernelBuilder& kernel, BlockBuilder& block, const Task& task);
// `output`, and what kernels/attention_results.cuh needs.
void declare_attention_output(KernelBuilder& kernel, BlockBuilder& block, const Task& task);

}  // namespace ingot::cuda
