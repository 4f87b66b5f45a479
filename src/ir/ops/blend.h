#pragma once

#include "ir/graph.h"

namespace ingot {

// Interpolation of many channels at points that data chooses: a weighted sum of some rows of a table.
//   table      [indexed axes..., channels], a float
//   positions  i32 [all taps, points]: the taps of the first indexed axis, then those of the second, and so
//   on weights    [all taps, points], in the table's arithmetic type
//   ->         [points, channels]
// A point sums over each choice of one tap for each axis: that row, times the taps' weights. A choice with a
// position outside its axis adds nothing.
struct Blend final : Op {
  explicit Blend(Dims taps) : taps(std::move(taps)) {}
  Dims taps;  // How many each indexed axis has.

  std::string_view name() const override { return "blend"; }
  std::string attributes() const override { return bracketed(taps); }
  std::vector<Type> infer(const Values& inputs) const override;
  Values expand(const Values& inputs) const override;
  bool varies() const override { return !all_constant(taps); }

  Traits traits() const override { return {.layouts = Layouts::dense, .is_composite = true}; }
  Role role(const Node& /*node*/, int operand) const override {
    return operand == 0 ? Role::alike : Role::exact;
  }
  Dims sizes_used() const override { return taps; }
};

}  // namespace ingot
