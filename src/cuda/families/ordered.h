// What the families of scans, sorts and scatters share.
#pragma once

#include "cuda/families/family.h"

namespace ingot::cuda {

// Defines the struct `Combine` for one of add, mul, min and max.
void define_combine(KernelBuilder& kernel, ScalarOp combine, DType type);

// A list of Ranked (kernels/sort_keys.cuh).
struct RankedList {
  plan::Address address;
  std::string type;
};

// The positions of a vector of indices, sorted stably by them. Those outside [0, bound) come last.
RankedList emit_sort_of_targets(const Emitter& emitter, const Operand& targets, const Dim& bound);

}  // namespace ingot::cuda
