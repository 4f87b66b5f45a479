#pragma once

#include "ir/graph.h"

namespace ingot {

// The statistics of a group norm, or of an instance norm, which has a group for each channel.
//   x   [batch, channels, spatial...], a float that is computed in f32
//   ->  the mean, and 1 / sqrt(variance + epsilon), of each channel's group: f32 [batch, channels, 1...]
// They are given by channel, so that the norm is applied to x as it lies.
struct GroupMoments final : Op {
  GroupMoments(std::int64_t groups, double epsilon) : groups(groups), epsilon(epsilon) {}
  std::int64_t groups;
  double epsilon;

  std::string_view name() const override { return "group_moments"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Values expand(const Values& inputs) const override;

  Traits traits() const override { return {.order = Order::channels_last, .is_composite = true}; }
  Role role(const Node& /*node*/, int /*operand*/) const override { return Role::summed; }
  std::optional<OperandAxes> independent_along(const Node& node, int axis) const override {
    return along_batch(node, axis);
  }
};

}  // namespace ingot
