// Scalar programs and strided accesses as CUDA C++.
#pragma once

#include <span>
#include <string>

#include "cuda/compile/kernel_builder.h"

namespace ingot::cuda {

// Any instruction but a load, the accumulator and a reduction. `fast` allows what only a result in 16 bits
// hides.
std::string scalar_expression(KernelBuilder& kernel, const Instruction& at,
                              std::span<const std::string> arguments, bool fast);
std::string identity_expression(ScalarOp reduction, DType type);

// Whether `lanes` neighbouring elements can be moved at once wherever they start at a multiple of `lanes`:
// the operand's offset and the strides in `others` must keep them aligned.
Dim is_vector_aligned(DType type, int lanes, const Dim& offset, std::span<const Dim> others);

// Whether a result of this type hides the error of the fast functions.
bool hides_fast_maths(DType stored);

}  // namespace ingot::cuda
