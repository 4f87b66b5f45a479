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

  // For `can_stage`, see EpilogueConfig::stages_sums.
  ProductOutput(const Task& task, Kind kind, BlockBuilder& block, bool can_stage = true);

  // Whether it is an image whose lines are not evenly spaced pixels, such as one phase of a larger image.
  bool is_written_by_lines() const { return by_lines_; }
  // What the kernel applies, to follow its name: " + add + max".
  std::string name_suffix() const;
  EpilogueConfig config(LaunchWriter& launch) const;
  // Call it after adding the kernel's step.
  void finish() const;

 private:
  std::optional<Layout> as_matrices(const Layout& layout) const;
  bool can_apply_in_kernel(bool can_stage) const;
  bool has_wrong_width() const { return size_of(task_.outputs[0].dtype) != 4; }
  Program epilogue() const;

  const Task& task_;
  Kind kind_;
  BlockBuilder& block_;
  bool by_lines_;
  bool in_kernel_;
  Operand sums_;
};

}  // namespace ingot::cpu
