#include "ir/ops/error_feedback.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace ingot {
namespace {

// Left to itself, the compiler makes vectors along the directions, which is several times slower.
void add_multiple(ErrorFeedback::Lanes& sum, float factor, const ErrorFeedback::Lanes& terms) {
  using Four [[gnu::vector_size(16)]] = float;
  for (int i = 0; i < ErrorFeedback::kFilters; i += 4) {
    Four own;
    Four more;
    std::memcpy(&own, &sum[i], sizeof own);
    std::memcpy(&more, &terms[i], sizeof more);
    own += factor * more;
    std::memcpy(&sum[i], &own, sizeof own);
  }
}

}  // namespace

ErrorFeedback::ErrorFeedback(std::span<const std::int8_t> covariance, std::int64_t channels,
                             std::int64_t taps, std::span<const float> units)
    : taps_(taps),
      rank_(covariance.empty() ? 1 : std::ssize(covariance) / channels - 1),
      own_variances_(channels, 1),
      directions_(channels * rank_, 1),
      gains_(channels * taps * rank_) {
  if (!covariance.empty()) read(covariance, units);
  find_gains();
}

void ErrorFeedback::read(std::span<const std::int8_t> covariance, std::span<const float> units) {
  // Other data will differ, and a channel that was quiet may be loud there.
  constexpr float kDoubt = 0.05F;
  std::vector<float> sizes(own_variances_.size());
  for (std::size_t c = 0; c < sizes.size(); ++c) {
    const float octaves = static_cast<float>(covariance[c * (rank_ + 1)]) / CovarianceFormat::kStepsPerOctave;
    sizes[c] = std::exp2(-octaves) * (units.empty() ? 1 : units.front() / units[c]);
  }
  std::vector<float> sorted = sizes;
  std::ranges::sort(sorted);
  const float median = sorted[sorted.size() / 2];
  for (std::size_t c = 0; c < sizes.size(); ++c) {
    const float size = std::min(sizes[c] / median, 0x1p20F);
    float unexplained = size * size;
    for (std::int64_t k = 0; k < rank_; ++k) {
      const float part =
          size * static_cast<float>(covariance[c * (rank_ + 1) + 1 + k]) / CovarianceFormat::kWholePart;
      directions_[c * rank_ + k] = part;
      unexplained -= part * part;
    }
    own_variances_[c] = std::max(unexplained, 0.0F) + kDoubt * (size * size + 1);
  }
}

// Weight j best takes the share g = M v / d of the debt, where v is its part in the directions, d its own
// variance, and M the inverse of I + sum of v v' / d over the weights from j on. Going backwards, each M
// follows from the last by Sherman and Morrison's formula.
void ErrorFeedback::find_gains() {
  std::vector<double> inverse(rank_ * rank_);
  for (std::int64_t k = 0; k < rank_; ++k) inverse[k * rank_ + k] = 1;
  std::vector<double> image(rank_);
  for (std::int64_t weight = std::ssize(own_variances_) * taps_; weight-- > 0;) {
    const float* part = &directions_[weight / taps_ * rank_];
    double divisor = cost_of(weight);
    for (std::int64_t k = 0; k < rank_; ++k) {
      image[k] = 0;
      for (std::int64_t l = 0; l < rank_; ++l) image[k] += inverse[k * rank_ + l] * part[l];
      divisor += image[k] * part[k];
    }
    for (std::int64_t k = 0; k < rank_; ++k) {
      const double gain = image[k] / divisor;
      gains_[weight * rank_ + k] = static_cast<float>(gain);
      for (std::int64_t l = 0; l < rank_; ++l) inverse[k * rank_ + l] -= gain * image[l];
    }
  }
}

ErrorFeedback::Lanes ErrorFeedback::Debt::nudge() {
  // Neighbouring pixels are alike, so a window's errors add up in whatever is the channel's own, too.
  constexpr float kWindowGain = 0.5F;
  if (tap_ == 0) owed_in_window_ = {};
  Lanes sum;
  for (int i = 0; i < kFilters; ++i) sum[i] = kWindowGain * owed_in_window_[i];
  const float* gain = &feedback_.gains_[(channel_ * feedback_.taps_ + tap_) * feedback_.rank_];
  for (const Lanes& owed : owed_) add_multiple(sum, *gain++, owed);
  return sum;
}

void ErrorFeedback::Debt::record(const Lanes& lost) {
  const Lanes own = lost;  // No store can change this one, so it stays in registers.
  const float* parts = &feedback_.directions_[channel_ * feedback_.rank_];
  for (Lanes& owed : owed_) add_multiple(owed, *parts++, own);
  add_multiple(owed_in_window_, 1, own);
  if (++tap_ < feedback_.taps_) return;
  tap_ = 0;
  ++channel_;
}

float with_fraction_bits(float x, int bits) {
  const std::uint32_t unit = 1U << (23 - bits);
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(x) + unit / 2) & -unit);
}

}  // namespace ingot
