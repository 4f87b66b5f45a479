#include "passes/quantize/filter_table.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/build.h"
#include "ir/evaluate.h"

namespace ingot {
namespace {

// Magnitudes order as their bits do, with NaN on top; and a maximum of integers is vectorised.
std::int32_t magnitude_bits(float x) { return std::bit_cast<std::int32_t>(x) & 0x7fffffff; }

}  // namespace

Value filters_of(const Node& layer) { return as_filters(layer, cast(layer.inputs[1], DType::f32)); }

FilterTable::FilterTable(Value filters, std::int64_t channels)
    : channels_(channels), weights_(evaluate_constant(filters).dense()) {
  filters_ = weights_.shape[0];
  group_channels_ = weights_.shape[1];
  group_filters_ = filters_ / (channels_ / group_channels_);
  taps_ = weights_.count() / filters_ / group_channels_;
  std::int32_t largest = 0;
  for (const float weight : std::span(weights_.as<float>(), weights_.count()))
    largest = std::max(largest, magnitude_bits(weight));
  is_finite_ = std::isfinite(std::bit_cast<float>(largest));
}

float FilterTable::largest(std::int64_t filter, std::span<const float> by_channel) const {
  const float* row = weights_.as<float>() + filter * group_channels_ * taps_;
  const float* factors = &by_channel[first_channel(filter)];
  std::int32_t largest = 0;
  for (std::int64_t tap = 0; tap < taps_; ++tap) {
    for (std::int64_t c = 0; c < group_channels_; ++c)
      largest = std::max(largest, magnitude_bits(row[c * taps_ + tap] * factors[c]));
  }
  return std::bit_cast<float>(largest);
}

std::vector<float> FilterTable::channel_maxima() const {
  std::vector<float> maxima(channels_);
  for (std::int64_t filter = 0; filter < filters_; ++filter) {
    const float* row = weights_.as<float>() + filter * group_channels_ * taps_;
    float* own = &maxima[first_channel(filter)];
    for (std::int64_t tap = 0; tap < taps_; ++tap) {
      for (std::int64_t c = 0; c < group_channels_; ++c)
        own[c] = std::max(own[c], std::abs(row[c * taps_ + tap]));
    }
  }
  return maxima;
}

std::vector<double> FilterTable::channel_squares() const {
  std::vector<double> squares(channels_);
  for (std::int64_t filter = 0; filter < filters_; ++filter) {
    const float* row = weights_.as<float>() + filter * group_channels_ * taps_;
    double* own = &squares[first_channel(filter)];
    for (std::int64_t tap = 0; tap < taps_; ++tap) {
      for (std::int64_t c = 0; c < group_channels_; ++c)
        own[c] += row[c * taps_ + tap] * row[c * taps_ + tap];
    }
  }
  return squares;
}

}  // namespace ingot
