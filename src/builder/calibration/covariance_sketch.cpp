#include "builder/calibration/covariance_sketch.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "ir/ops/error_feedback.h"

namespace ingot::builder {

CovarianceSketch::CovarianceSketch(std::int64_t channels, std::int64_t width)
    : channels_(channels),
      width_(width),
      sums_(channels),
      squares_(channels),
      probes_(channels * width),
      images_(channels * width) {
  std::mt19937 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): builds must repeat.
  std::ranges::generate(probes_, [&] { return random() % 2 == 0 ? 1.0F : -1.0F; });
}

void CovarianceSketch::add(std::span<const float> rows) {
  if (origin_.empty()) {
    origin_.resize(channels_);
    const float share = static_cast<float>(channels_) / static_cast<float>(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) origin_[i % channels_] += share * rows[i];
  }
  std::vector<float> row(channels_);
  for (; !rows.empty(); rows = rows.subspan(channels_), ++rows_) {
    for (std::int64_t c = 0; c < channels_; ++c) {
      row[c] = rows[c] - origin_[c];
      sums_[c] += row[c];
      squares_[c] += double{row[c]} * row[c];
    }
    for (std::int64_t first = 0; first < width_; first += kUnit) {
      std::array<float, kUnit> along{};
      for (std::int64_t c = 0; c < channels_; ++c) {
        for (int k = 0; k < kUnit; ++k) along[k] += row[c] * probes_[c * width_ + first + k];
      }
      for (std::int64_t c = 0; c < channels_; ++c) {
        const float element = row[c];
        for (int k = 0; k < kUnit; ++k) images_[c * width_ + first + k] += element * along[k];
      }
    }
  }
}

double CovarianceSketch::along_probe(const Direction& direction, std::int64_t probe) const {
  double sum = 0;
  for (std::int64_t c = 0; c < channels_; ++c) sum += direction[c] * probes_[c * width_ + probe];
  return sum;
}

// The mean, and then those of the covariance: each probe's image, less what the earlier ones explain of it.
std::vector<CovarianceSketch::Direction> CovarianceSketch::directions() const {
  constexpr double kOnlyRounding = 1e-4;
  std::vector<Direction> found(1, sums_);
  for (double& offset : found[0]) offset /= rows_;
  for (std::int64_t probe = 0; std::ssize(found) < width_ - 1; ++probe) {
    Direction image(channels_);
    for (std::int64_t c = 0; c < channels_; ++c) image[c] = images_[c * width_ + probe] / rows_;
    const double whole = along_probe(image, probe);
    for (const Direction& earlier : found) {
      const double share = along_probe(earlier, probe);
      for (std::int64_t c = 0; c < channels_; ++c) image[c] -= share * earlier[c];
    }
    const double left = along_probe(image, probe);
    const double factor = left > kOnlyRounding * std::abs(whole) ? 1 / std::sqrt(left) : 0;
    for (double& part : image) part *= factor;
    found.push_back(std::move(image));
  }
  for (std::int64_t c = 0; c < channels_; ++c) found[0][c] = mean_of(c);
  return found;
}

std::vector<std::int8_t> CovarianceSketch::encoded() const {
  constexpr double kLargestByte = 127;
  std::vector<double> sizes(channels_);
  for (std::int64_t c = 0; c < channels_; ++c) {
    const double origin = origin_[c];
    sizes[c] = std::sqrt(std::max((squares_[c] + 2 * origin * sums_[c]) / rows_ + origin * origin, 0.0));
  }
  const double largest = std::ranges::max(sizes);
  if (largest == 0 || !std::ranges::all_of(images_, [](float x) { return std::isfinite(x); })) return {};
  const std::vector<Direction> found = directions();
  std::vector<std::int8_t> bytes;
  for (std::int64_t c = 0; c < channels_; ++c) {
    // Rounded to the larger size, of which each part is then a fraction.
    const double steps =
        std::min(std::floor(std::log2(largest / sizes[c]) * CovarianceFormat::kStepsPerOctave), kLargestByte);
    const double size = largest * std::exp2(-steps / CovarianceFormat::kStepsPerOctave);
    bytes.push_back(static_cast<std::int8_t>(steps));
    for (const Direction& direction : found) {
      const double part = std::clamp(direction[c] / size, -1.0, 1.0);
      bytes.push_back(static_cast<std::int8_t>(std::round(part * CovarianceFormat::kWholePart)));
    }
  }
  return bytes;
}

}  // namespace ingot::builder
