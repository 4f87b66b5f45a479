// How large a layer's weights are, for each filter and each input channel that it reads.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace ingot {

// A layer's weights in f32, as [filters, channels of a group, ...].
Value filters_of(const Node& layer);

class FilterTable {
 public:
  // It adds nothing to the graph, so several may be made at once.
  FilterTable(Value filters, std::int64_t channels);

  std::int64_t filters() const { return filters_; }
  std::int64_t group_channels() const { return group_channels_; }
  std::int64_t first_channel(std::int64_t filter) const { return filter / group_filters_ * group_channels_; }
  std::int64_t taps() const { return taps_; }
  bool is_finite() const { return is_finite_; }

  // The largest magnitude of a filter, once each input channel is multiplied by its number.
  float largest(std::int64_t filter, std::span<const float> by_channel) const;
  // By input channel, over all filters.
  std::vector<float> channel_maxima() const;
  std::vector<double> channel_squares() const;

 private:
  std::int64_t filters_;
  std::int64_t group_channels_;
  std::int64_t group_filters_;
  std::int64_t channels_;
  std::int64_t taps_;
  Array weights_;
  bool is_finite_ = true;
};

}  // namespace ingot
