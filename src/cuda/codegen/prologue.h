// A product's prologue as CUDA C++, for RowValues of kernels/fused_rows.cuh.
#pragma once

#include <span>
#include <string>

#include "cuda/codegen/kernel_builder.h"
#include "ir/region.h"

namespace ingot::cuda {

// The struct Prologue. Without a region, it has no inputs.
std::string prologue_source(KernelBuilder& kernel, BlockBuilder& block, const Region* prologue,
                            std::span<const Operand> inputs);

}  // namespace ingot::cuda
