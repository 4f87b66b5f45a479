// Two layers as one operation, where the second reads each row of the first's result and no other: two
// matrix products, or two pointwise convolutions. The last passes make it, where a back end has a kernel.
//   operands  the first's, and then the second's but for its operand 0
//   ->        the second's result and, if `kept_step` is not zero, the first's
#pragma once

#include "ir/ops/map.h"

namespace ingot {

struct Chain final : Op {
  Chain(Fused first, Fused second, std::int64_t kept_step)
      : first(std::move(first)), second(std::move(second)), kept_step(kept_step) {}

  // Each has one result, and no prologue.
  Fused first;
  Fused second;
  // Above 1, the first's result is a picture, of which only one line in that many is kept, and one column.
  std::int64_t kept_step;

  int second_weights() const { return first.anchor_inputs + first.epilogue.program.input_count(); }

  std::string_view name() const override { return "chain"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  bool varies() const override { return first.varies() || second.varies(); }
  Traits traits() const override { return first.traits(); }
  Role role(const Node& node, int operand) const override;

  // The whole of the first's result.
  Type middle_type(const Values& inputs) const;
};

}  // namespace ingot
