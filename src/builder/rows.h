#pragma once

#include "ir/graph.h"

namespace ingot::builder {

// The id of a symbol along which the graph is proved to treat each row alone, so that any slice of the rows
// gives the same slice of the results; or -1. It is the first axis of every output, and of each input that
// has it.
int independent_rows(const Graph& graph);

}  // namespace ingot::builder
