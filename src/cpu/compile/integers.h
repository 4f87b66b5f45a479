#pragma once

#include "ir/graph.h"

namespace ingot::cpu {

// A product in i32 whose sums are known to stay below 2^24 is done in f32, which is then exact. That is so
// for small quantised tensors that are not constant. Any other such product is expanded.
void multiply_short_integers_as_floats(Graph& graph);

}  // namespace ingot::cpu
