#include "ir/ops/group_moments.h"

#include <numeric>

#include "ir/build.h"

namespace ingot {

std::string GroupMoments::attributes() const { return fmt::format("groups={} epsilon={}", groups, epsilon); }

std::vector<Type> GroupMoments::infer(const Values& inputs) const {
  Type type{DType::f32, Dims(inputs[0].rank(), 1)};
  std::copy_n(inputs[0].shape().begin(), 2, type.shape.begin());
  return {type, type};
}

// Channel by channel first, which suits any layout of x.
Values GroupMoments::expand(const Values& inputs) const {
  const Value x = widened(inputs[0]);
  std::vector<int> spatial(x.rank() - 2);
  std::iota(spatial.begin(), spatial.end(), 2);
  const auto group_mean = [&](Value by_channel) {
    const Dims grouped{x.dim(0), groups, floor_div(x.dim(1), groups)};
    return reshape(broadcast_to(mean(reshape(by_channel, grouped), {2}), grouped), by_channel.shape());
  };
  const auto squared = [](Value value) { return value * value; };

  const Value channel_mean = mean(x, spatial);
  const Value centre = group_mean(channel_mean);
  Value spread = mean(squared(x - channel_mean), spatial);
  if (centre != channel_mean) spread = group_mean(spread + squared(channel_mean - centre));
  return {centre, 1 / unary(ScalarOp::sqrt, spread + epsilon)};
}

}  // namespace ingot
