#pragma once

#include "lower/block_builder.h"

namespace ingot {

// Appends the block of a fused graph, and then those of the graphs nested in it. Returns its index.
// The first `carried` outputs become the next inputs, and have their buffers if they can.
std::uint32_t lower_graph(const Graph& graph, Backend& backend, WeightTable& weights, plan::Plan& plan,
                          int carried = 0);

}  // namespace ingot
