#pragma once

#include "lower/block_builder.h"

namespace ingot {

// Appends the block of a fused graph, and then those of the graphs nested in it. Returns its index.
std::uint32_t lower_graph(const Graph& graph, Backend& backend, WeightTable& weights, plan::Plan& plan);

}  // namespace ingot
