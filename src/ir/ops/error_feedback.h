// Rounds a filter's weights in order, and lets the later ones make up for what the earlier ones lost. That is
// GPTQ's method, for inputs whose second moments are a few directions and a diagonal. The first direction is
// the inputs' mean, so no bias is left to correct.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace ingot {

// How TensorRange::covariance describes a tensor. Each channel has a byte for its root mean square, and then
// one for its part in each direction.
struct CovarianceFormat {
  static constexpr float kStepsPerOctave = 6;  // By which it is below the largest channel's.
  static constexpr float kWholePart = 127;     // Stands for all of the root mean square.
  static constexpr std::int64_t kMostBytes = 64;

  static bool fits(std::int64_t bytes, std::int64_t channels) {
    return bytes % channels == 0 && bytes / channels >= 2 && bytes / channels <= kMostBytes;
  }
};

class ErrorFeedback {
 public:
  // Each weight waits for the one before it, so several filters are rounded side by side.
  static constexpr int kFilters = 16;
  using Lanes = std::array<float, kFilters>;

  // A filter has `taps` weights for each channel. `units` is what 1 stands for in each channel of the input,
  // if they differ. Without a covariance, the inputs are taken to share a mean, as rectified ones do.
  ErrorFeedback(std::span<const std::int8_t> covariance, std::int64_t channels, std::int64_t taps,
                std::span<const float> units = {});

  // What an error in that weight costs, since no other weight can make up for it.
  float cost_of(std::int64_t weight) const { return own_variances_[weight / taps_]; }

  // Of some filters, as far as they are rounded.
  class Debt {
   public:
    explicit Debt(const ErrorFeedback& feedback) : feedback_(feedback), owed_(feedback.rank_) {}
    // What to add to the next weight before it is rounded, and then what that weight has lost.
    Lanes nudge();
    void record(const Lanes& lost);

   private:
    const ErrorFeedback& feedback_;
    std::vector<Lanes> owed_;  // Along each direction.
    Lanes owed_in_window_{};
    std::int64_t channel_ = 0;
    std::int64_t tap_ = 0;
  };

 private:
  void read(std::span<const std::int8_t> covariance, std::span<const float> units);
  void find_gains();

  std::int64_t taps_;
  std::int64_t rank_;
  std::vector<float> own_variances_;  // By channel.
  std::vector<float> directions_;     // [channels, rank]
  std::vector<float> gains_;          // [channels, taps, rank]
};

// To the nearest whole number, in a way that is vectorised. It must be below 2^22.
inline float rounded(float x) {
  constexpr float kDropsFractions = 0x1.8p23F;
  return x + kDropsFractions - kDropsFractions;
}

// With that many bits after the leading one.
float with_fraction_bits(float x, int bits);

}  // namespace ingot
