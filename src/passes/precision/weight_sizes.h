// How large a graph's constants are.
#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace ingot {

struct ConstantSize {
  double typical = 0;  // The root of the mean square; or 1, where fills make that infinite.
  double largest = 0;  // Infinite if an element is not finite.
};

// By how much a layer multiplies the size of inputs that are independent of each other.
struct LayerGain {
  double typical = 0;  // Of the median filter.
  double highest = 0;
  double largest_weight = 0;
};

class WeightSizes {
 public:
  // Measures the layers, on all cores.
  explicit WeightSizes(const Graph& graph);

  const LayerGain& gain_of(const Node& layer) const;
  // Of the constant behind the value's views.
  const ConstantSize& size_of(Value constant) const;

 private:
  mutable std::unordered_map<const Node*, LayerGain> gains_;
  mutable std::unordered_map<Value, ConstantSize> sizes_;
};

}  // namespace ingot
