// Some fusions can lose, since they make a product's kernel do more. A pass asks before it makes one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace ingot {

struct FusionOffer {
  std::string kind;  // With its sizes. All fusions of one kind are made, or none.
  bool is_likely_gain = false;
  std::vector<const Node*> nodes;  // Those that it changes.
  bool is_sure_gain = false;       // It needs no trial.
};

struct FusionRules {
  std::function<bool(const Node&)> fuses_rows;  // See Backend.
  std::function<bool(const Node&)> has_kernel;
  std::function<bool(const FusionOffer&)> accepts;
};

// A depthwise convolution becomes the prologue of the pointwise one that alone reads it.
void fuse_separable(Graph& graph, const FusionRules& rules);

// Two layers of one input become one product, if the first is only read by the second's epilogue.
void pair_products(Graph& graph, const FusionRules& rules);

// A layer norm or an RMS norm between layers needs no step. The layer before it stores its input, scaled, and
// the sums of each row. Those after it multiply that, and correct their results row by row.
void defer_norms(Graph& graph, const FusionRules& rules);

// A norm that is stored in 8 bits for one layer is computed again by the epilogue that needs it in float.
void recompute_norms(Graph& graph, const FusionRules& rules);

// Two layers become one, if the second reads the first's result row by row.
void chain_layers(Graph& graph, const FusionRules& rules);

}  // namespace ingot
