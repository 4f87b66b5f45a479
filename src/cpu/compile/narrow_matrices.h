#pragma once

#include "ir/graph.h"

namespace ingot::cpu {

// A matrix product or 1x1 convolution whose right matrix is a 16-bit input that is widened takes that input
// itself. Its kernels then read it where it lies, in place of a wide copy in each run.
void take_narrow_matrices(Graph& graph);

}  // namespace ingot::cpu
