#pragma once

#include <algorithm>
#include <cstdint>

namespace ingot {

// A detection, as non-maximum suppression compares them.
struct CandidateBox {
  // From two opposite corners, of two coordinates each.
  CandidateBox(const float* corners, std::int64_t group)
      : low{corners[0], corners[1]}, high{corners[2], corners[3]}, group(group) {
    for (const int axis : {0, 1}) {
      if (high[axis] < low[axis]) std::swap(low[axis], high[axis]);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  // Whether the two are of one group, and their intersection over their union reaches `overlap`.
  bool rivals(const CandidateBox& other, float overlap) const {
    if (group != other.group) return false;
    const auto shared = [&](int axis) {
      return std::max(std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0F);
    };
    const float intersection = shared(0) * shared(1);
    return intersection > 0 && intersection / (area() + other.area() - intersection) >= overlap;
  }

  float low[2];
  float high[2];
  std::int64_t group;
};

}  // namespace ingot
