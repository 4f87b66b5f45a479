// The main directions in which a tensor's channels vary together, found in one pass by Nystrom's method.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot::builder {

class CovarianceSketch {
 public:
  static constexpr std::int64_t kUnit = 8;

  // `width` is a multiple of kUnit, and is the number of bytes for each channel in the result.
  CovarianceSketch(std::int64_t channels, std::int64_t width);

  // Whole rows of channels.
  void add(std::span<const float> rows);
  double mean_of(std::int64_t channel) const { return origin_[channel] + sums_[channel] / rows_; }
  // As TensorRange::covariance.
  std::vector<std::int8_t> encoded() const;

 private:
  using Direction = std::vector<double>;

  std::vector<Direction> directions() const;
  double along_probe(const Direction& direction, std::int64_t probe) const;

  std::int64_t channels_;
  std::int64_t width_;
  double rows_ = 0;
  std::vector<float> origin_;  // Near the mean. The sums are taken from it, so that little cancels.
  std::vector<double> sums_;
  std::vector<double> squares_;
  std::vector<float> probes_;  // [channels, width] of random signs.
  std::vector<float> images_;  // The same, times the sum of each row's outer product.
};

}  // namespace ingot::builder
