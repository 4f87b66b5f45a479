// The GPU's own rewrites of a graph, and what it knows about quantising a layer.
#pragma once

#include "cuda/target.h"
#include "ir/code_source.h"
#include "ir/graph.h"
#include "ir/ops/products.h"

namespace ingot::cuda {

// Restates convolutions and reductions in the forms that the kernels are fast at.
void prepare_graph(Graph& graph, const Target& target);
// Of those, only the one that makes a block's last convolution and its shortcut one.
void merge_shortcuts(Graph& graph);
// The same convolution with less work, if x is a picture that was scaled up by repeating its pixels; or
// nothing.
Value convolve_before_doubling(const Conv& op, Value x, Value filters);
// Runs elementwise Maps in the shapes in which they need no copy.
void refine_shapes(Graph& graph);
// The convolution that prepare_graph makes of this one.
const Node& restated(const Node& convolution);

// See Backend::gains_from_8_bits.
bool is_faster_in_8_bits(const Node& node, CodeSource source, const Target& target);

}  // namespace ingot::cuda
