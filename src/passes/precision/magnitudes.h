// How large each tensor of a graph is likely to be, and where its digits come from. The estimate follows the
// weights from one normalisation to the next, so it needs no input and no run.
#pragma once

#include <unordered_map>

#include "ir/graph.h"
#include "ir/region.h"
#include "passes/precision/weight_sizes.h"

namespace ingot {

struct Magnitude {
  static constexpr int kFar = 1 << 20;

  double typical = 1;
  double peak = 1;  // The typical size in the largest channel.
                    // A transformer learns to aim a whole normalised row at one filter. This is what an
                    // element then reaches.
  double spike = 0;
  int layers_since_norm = kFar;  // Each one makes the estimate less sure.
  bool is_feature = false;       // It has passed a layer, and with that the rounding of its operands.
  bool counts = false;           // It derives from wide integers, such as positions.
  bool is_statistic = false;     // It derives from a reduction, and is the same along its row.
};

class Magnitudes {
 public:
  Magnitudes(const Graph& graph, const WeightSizes& weights);

  Magnitude of(Value value) const;

 private:
  void estimate(const Node& node);
  void estimate_region(const Node& node, const Region& region);
  void estimate_by_body(const Node& node);
  Magnitude of_sums(const Node& product) const;

  const WeightSizes& weights_;
  std::unordered_map<Value, Magnitude> known_;
};

// Whether it sums so few terms that it is arithmetic, as an outer product is, rather than a layer.
bool is_shallow_product(const Node& node);

}  // namespace ingot
