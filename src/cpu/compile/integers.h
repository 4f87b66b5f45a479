// Products in i32 whose operands are known to be small, as those of quantised operators are. Both ways here
// are exact. Any other integer product is expanded.
#pragma once

#include "ir/graph.h"

namespace ingot::cpu {

// Whether it is a MatMul or a Conv that can run on pairs of i16.
bool has_integer_kernel(const Node& node);

// Of those that cannot, one whose sums all stay below 2^24 is done in f32.
void multiply_short_integers_as_floats(Graph& graph);

}  // namespace ingot::cpu
