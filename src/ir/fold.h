// What Graph::add tries before it makes a node. Each gives a value to use in its place, or nothing.
#pragma once

#include "ir/graph.h"

namespace ingot {

// Tensors up to this size are computed as soon as they are known. Larger constants wait until a kernel's
// weights are packed, so that they keep their recipes.
constexpr std::int64_t kSmallTensor = 64;

// `node` is complete but not yet in its graph.
Value fold_small_tensor(const Node& node);
Value apply_identities(const Node& node);

}  // namespace ingot
