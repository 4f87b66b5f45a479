// Scalar programs and strided accesses as CUDA C++.
#pragma once

#include <span>
#include <string>

#include "cuda/codegen/kernel_builder.h"
#include "ir/region.h"

namespace ingot::cuda {

std::string identity_expression(ScalarOp reduction, DType type);

// Whether `lanes` neighbouring elements can be moved at once wherever they start at a multiple of `lanes`:
// the operand's offset and the strides in `others` must keep them aligned.
Dim is_vector_aligned(DType type, int lanes, const Dim& offset, std::span<const Dim> others);

// How a program's instructions are written.
struct Maths {
  bool is_fast = false;  // What is stored is rounded more coarsely than the fast functions err.
  // Each quantised layer has scales of its own. As arguments, they let the layers share a kernel.
  bool passes_literals = false;
};

// How a program's result reaches memory. A last saturation to 8 bits is left to the store, which does it
// faster.
struct StoreWriter {
  StoreWriter(const Program& program, const Store& store);
  // The member `name` of Args, as a pointer to `type`.
  void declare(KernelBuilder& kernel, const std::string& name, plan::Address address) const;

  int instruction;
  DType dtype;
  bool saturates;
  std::string type;
  Maths maths;
};

// Any instruction but a load, the accumulator, a check and a reduction.
std::string scalar_expression(KernelBuilder& kernel, const Instruction& at,
                              std::span<const std::string> arguments, Maths maths);

}  // namespace ingot::cuda
