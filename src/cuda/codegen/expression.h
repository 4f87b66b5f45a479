// Scalar programs and strided accesses as CUDA C++.
#pragma once

#include <functional>
#include <optional>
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
  void declare(KernelBuilder& kernel, const std::string& name, plan::Address address,
               KernelBuilder::Use use = KernelBuilder::Use::write) const;

  int instruction;
  DType dtype;
  bool saturates;
  std::string type;
  Maths maths;
};

// Writes a program's instructions for regions, epilogues and attention's scores. Each of those says where the
// program's loads, accumulator and reductions come from.
class ScalarWriter {
 public:
  using Arguments = std::span<const std::string>;
  // Gives the expression for an instruction, or nothing to leave it to the writer.
  using Source = std::function<std::optional<std::string>(int index, Arguments arguments)>;

  ScalarWriter(KernelBuilder& kernel, BlockBuilder& block, const Program& program, Maths maths)
      : kernel_(kernel), block_(block), program_(program), maths_(maths) {}

  // A check reports only where `is_real` holds: a thread without a point of its own computes on zeros.
  std::string expression(int index, Arguments arguments, std::string_view is_real = "true");

  // Statements that compute `targets` and what they need.
  std::string statements(std::span<const int> targets, const Source& source);
  // The variable that those give an instruction. They are numbered as they come, so that the source does not
  // depend on what was dropped.
  const std::string& name(int index) const { return names_[index]; }

 private:
  KernelBuilder& kernel_;
  BlockBuilder& block_;
  const Program& program_;
  Maths maths_;
  std::vector<std::string> names_;
};

// Where an element lies in an operand, and whether it exists.
struct ElementAccess {
  std::string offset;
  std::string valid;

  // Moves along the trailing axes that `load` indexes. `wide` says that offsets have 64 bits.
  void add_indices(KernelBuilder& kernel, const Program& program, const Instruction& load,
                   ScalarWriter::Arguments indices, const Layout& layout, bool wide);
};

}  // namespace ingot::cuda
