// Rounding to a step adds noise of variance step^2 / 12. Everything here weighs that against something else.
#include "builder/calibration/ranges.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "passes/quantize/filter_table.h"

namespace ingot::builder {
namespace {

double noise_of(double step) { return step * step / 12; }

float step_of(const Site& site, const TensorRange& range) {
  return site.has_plain_zero && range.low < 0 ? std::max(range.high, -range.low) / 127
                                              : (range.high - range.low) / 255;
}

TensorRange whole_range(const Distribution& seen) {
  return {std::ranges::min(seen.lowest), std::ranges::max(seen.highest)};
}

TensorRange clipped_range(const Site& site, const Distribution& seen) {
  // Rounding errors average out in a sum; clipping always loses, and where a feature is strongest. A
  // transformer's outliers carry more than a picture's do.
  const double weight_of_clipping = site.is_picture ? 1.5 : 4;
  const TensorRange whole = whole_range(seen);
  TensorRange best = whole;
  double least = INFINITY;
  for (int candidate = 0; candidate < 64; ++candidate) {
    const auto bound = static_cast<float>(std::max(whole.high, -whole.low) * std::exp2(-candidate / 16.0));
    const TensorRange range{std::max(whole.low, -bound), std::min(whole.high, bound)};
    const double rounding = noise_of(step_of(site, range));
    double error = 0;
    for (const auto& [value, count] : seen.histogram) {
      const double lost = std::max(std::abs(value) - bound, 0.0F);
      error += count * (weight_of_clipping * lost * lost + std::min<double>(rounding, value * value));
    }
    if (error >= least) continue;
    least = error;
    best = range;
  }
  return best;
}

// Of those that are not zero.
float quantile(std::vector<float> sizes, double share) {
  std::erase(sizes, 0);
  std::ranges::sort(sizes);
  return sizes.empty() ? 1 : sizes[static_cast<size_t>(share * static_cast<double>(sizes.size() - 1))];
}

// How far each channel may go on other data. One that was seldom near its peak is usually a feature that this
// data lacks, and may become as loud as any but the outliers. One that is steadily quiet has a scale of its
// own.
std::vector<float> likely_reach(const Distribution& seen) {
  constexpr float kHeadroom = 1.3F;
  constexpr double kEnoughPeaks = 100;
  std::vector<float> reach(seen.lowest.size());
  std::ranges::transform(seen.highest, seen.lowest, reach.begin(),
                         [](float high, float low) { return std::max(high, -low); });
  const double loud = std::min(std::ranges::max(reach), 3 * quantile(reach, 0.9));
  const double least = quantile(reach, 0.5) / 16;
  for (size_t c = 0; c < reach.size(); ++c) {
    const double own = reach[c];
    // As many values of the peak's size would have the channel's sum of squares.
    const double peaks = own > 0 ? std::max(seen.squares[c] / own / own, 1.0) : 1;
    const double grown = std::min(own * kEnoughPeaks / peaks, loud);
    reach[c] = kHeadroom * static_cast<float>(std::max({own, least, grown}));
  }
  return reach;
}

// A few channels far larger than the rest, as transformers have, leave those few codes. Scaling each channel
// moves a share of that imbalance into the weights. A depthwise layer's weights take all of it at no cost.
class Smoother {
 public:
  Smoother(const Site& site, const Distribution& seen)
      : site_(site), seen_(seen), weight_maxima_(seen.lowest.size()) {
    for (const Node* layer : site.layers) {
      const FilterTable& table = tables_.emplace_back(filters_of(*layer), std::ssize(weight_maxima_));
      weight_squares_.push_back(table.channel_squares());
      std::ranges::transform(table.channel_maxima(), weight_maxima_, weight_maxima_.begin(),
                             [](float a, float b) { return std::max(a, b); });
    }
  }

  TensorRange improve(const TensorRange& plain) const {
    // Scales cost the epilogues a load, and rest on fewer values each.
    constexpr double kWorthwhile = 0.6;
    TensorRange best = plain;
    double least = kWorthwhile * error_with(plain);
    for (const double share : {0.2, 0.4, 0.6, 0.8, 1.0}) {
      TensorRange range = smoothed(share);
      const double error = error_with(range);
      if (!(error < least)) continue;
      least = error;
      best = std::move(range);
    }
    return best;
  }

 private:
  TensorRange smoothed(double share) const {
    const std::vector<float> reach = likely_reach(seen_);
    const float lightest = quantile(weight_maxima_, 0.5) / 64;
    TensorRange range;
    for (size_t c = 0; c < reach.size(); ++c) {
      const float weight = std::max(weight_maxima_[c], lightest);
      const auto scale = static_cast<float>(std::pow(reach[c], share) / std::pow(weight, 1 - share));
      range.channel_scales.push_back(scale);
      // Each side grows as the channel's reach does, so a side that it hardly uses takes few codes.
      const float own = std::max(seen_.highest[c], -seen_.lowest[c]);
      if (own == 0) continue;
      range.low = std::min(range.low, seen_.lowest[c] / own * reach[c] / scale);
      range.high = std::max(range.high, seen_.highest[c] / own * reach[c] / scale);
    }
    return range;
  }

  // The weights' rounding errors are made to cancel on the mean.
  double variance_of(size_t channel) const {
    const double mean = seen_.covariance ? seen_.covariance->mean_of(static_cast<std::int64_t>(channel)) : 0;
    return std::max(
        seen_.squares[channel] * static_cast<double>(seen_.squares.size()) / seen_.count - mean * mean, 0.0);
  }

  // The variance that rounding the activations and the weights adds, summed over all the filters.
  double error_with(const TensorRange& range) const {
    const size_t channels = weight_maxima_.size();
    std::vector<float> steps =
        range.channel_scales.empty() ? std::vector<float>(channels, 1) : range.channel_scales;
    for (float& step : steps) step *= step_of(site_, range);
    std::vector<double> powers{0};  // Of the codes, summed up to each channel.
    for (size_t c = 0; c < channels; ++c)
      powers.push_back(powers.back() + variance_of(c) / steps[c] / steps[c]);

    double error = 0;
    for (size_t i = 0; i < tables_.size(); ++i) {
      const FilterTable& table = tables_[i];
      for (size_t c = 0; c < channels; ++c) error += noise_of(steps[c]) * weight_squares_[i][c];
      for (std::int64_t filter = 0; filter < table.filters(); ++filter) {
        const std::int64_t first = table.first_channel(filter);
        const double power = powers[first + table.group_channels()] - powers[first];
        error += noise_of(table.largest(filter, steps) / 127) * power * static_cast<double>(table.taps());
      }
    }
    return error;
  }

  const Site& site_;
  const Distribution& seen_;
  std::vector<FilterTable> tables_;
  std::vector<std::vector<double>> weight_squares_;
  std::vector<float> weight_maxima_;
};

}  // namespace

TensorRange choose_range(const Site& site, const Distribution& seen, DType type, bool clips) {
  // A float's error is relative, so a wide range costs it next to nothing.
  if (is_float(type)) return whole_range(seen);
  const TensorRange plain = clips ? clipped_range(site, seen) : whole_range(seen);
  return site.layers.empty() || plain.high == plain.low ? plain : Smoother(site, seen).improve(plain);
}

}  // namespace ingot::builder
