// The reference evaluator: slow, plain and right. It folds constants and judges kernels; no user's run
// falls back to it.
#pragma once

#include <functional>

#include "ir/graph.h"

namespace ingot {

// Called with each node's results as soon as they exist.
using NodeObserver = std::function<void(const Node&, const Arrays&)>;

// Binds the symbols of the input shapes, checks the requirements and runs the graph.
Arrays evaluate(const Graph& graph, const Arrays& inputs, const NodeObserver& observe = {});

// For a nested graph: `symbols` holds the values of all that its inputs' shapes mention.
Arrays evaluate_nested(const Graph& graph, const Arrays& inputs, std::vector<std::int64_t>& symbols);

// The elements of a value that is_constant(). The result may be strided. Safe from several threads.
Array evaluate_constant(Value value);

}  // namespace ingot
