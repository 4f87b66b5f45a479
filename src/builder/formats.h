// Inputs and outputs in another type or layout than the model's. The conversions become part of the graph,
// where they fuse with their neighbours.
#pragma once

#include <string>
#include <vector>

#include "ingot/options.h"
#include "ir/graph.h"

namespace ingot::builder {

void apply_formats(Graph& graph, const Options& options);

// A shape is given as the engine takes it. This puts its axes in the order in which the model has them.
std::vector<SizeHint> in_model_order(const std::string& input, std::vector<SizeHint> hints,
                                     const Options& options);

}  // namespace ingot::builder
