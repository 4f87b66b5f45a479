// What calibration keeps of a tensor's values. Its size does not grow with the data.
#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "builder/calibration/covariance_sketch.h"

namespace ingot::builder {

struct Distribution {
  // By channel.
  std::vector<float> lowest;
  std::vector<float> highest;
  std::vector<double> squares;  // Their sum.
  double count = 0;             // Of all channels.
  // How many values lie near each key. The bins are 3% wide, so no range need be known beforehand.
  std::map<float, double> histogram;
  std::optional<CovarianceSketch> covariance;

  void count_in(float value, double weight) {
    constexpr std::uint32_t kBin = 1 << 18;
    if (value != 0)
      histogram[std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) & -kBin) + kBin / 2)] += weight;
  }
};

}  // namespace ingot::builder
