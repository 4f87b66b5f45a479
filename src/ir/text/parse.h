// Reads what to_string(Graph) writes, so that a test of a pass can be text.
#pragma once

#include <functional>
#include <string_view>

#include "ir/graph.h"

namespace ingot {

// Gives the elements of a constant whose text has none.
using WeightSource = std::function<Array(DType, const Sizes&)>;

// Adds to an empty graph. A custom operator cannot be read, since its code is not in the text.
void parse_graph(std::string_view text, Graph& graph, const WeightSource& weights);

}  // namespace ingot
