#pragma once

#include "cuda/families/emitter.h"

namespace ingot::cuda {

// Adds the steps of an Attention for the sizes at which it has few queries, and gives that condition. The
// kernel is kernels/split_attention.cuh.
Dim emit_split_attention(const Emitter& emitter, const Task& task);

}  // namespace ingot::cuda
