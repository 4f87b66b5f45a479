#pragma once

#include "base/dtype.h"
#include "cpu/compile/launch_writer.h"
#include "cpu/run/launches.h"

namespace ingot::cpu {

// [batch, channels, spatial...] as [pixels, channels], if strides can express that.
std::optional<Layout> as_pixels(const Layout& image);

// Decides how the sums of a product reach the task's output. Usually the kernel applies the whole epilogue.
// If it cannot, or an operand's layout is no matrix, a Map does so afterwards.
class ProductOutput {
 public:
  enum class Kind { matrices, image };

  struct Kernel {
    Kind kind;
    bool can_stage = true;     // See EpilogueConfig::stages_sums.
    bool sums_in_f32 = false;  // Although they are integers.
  };

  ProductOutput(const Task& task, Kernel kernel, BlockBuilder& block);

  // What the kernel applies, to follow its name: " + add + max".
  std::string name_suffix() const;
  EpilogueConfig config(LaunchWriter& launch) const;
  // Call it after adding the kernel's step.
  void finish() const;

 private:
  std::optional<Layout> as_matrices(const Layout& layout) const;
  bool can_apply_in_kernel() const;
  bool has_wrong_width() const { return size_of(task_.outputs[0].dtype) != 4; }
  Program epilogue() const;

  const Task& task_;
  Kernel kernel_;
  BlockBuilder& block_;
  bool in_kernel_;
  Operand sums_;
};

}  // namespace ingot::cpu
