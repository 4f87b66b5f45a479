// Exporters declare some sizes as free that are not. A first import shows which.
#pragma once

#include <optional>
#include <vector>

#include "frontend/onnx/input_shapes.h"

namespace ingot::onnx {

// The sizes that the graph requires to be constants, such as a cache's `kv_cache_dim`.
SizeFindings required_sizes(const Graph& graph, const ImportOptions& options);

// If the model has a state, and an `attention_mask` whose length is a size of its own.
std::optional<SizeFindings> with_growing_mask(SizeFindings findings,
                                              const std::vector<const ValueInfoProto*>& inputs,
                                              const ImportOptions& options);
// Whether a graph that was imported so bears that out.
bool grows_as_its_mask(const Graph& graph, const SizeFindings& findings, const ImportOptions& options);

}  // namespace ingot::onnx
