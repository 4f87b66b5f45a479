// Chains of views, and the expressions of sizes, grow from node to node, and whatever reads a tensor walks
// them. Cutting them where they are longer than in any real model keeps a build's time linear in the graph's
// size.
#pragma once

#include "ir/graph.h"

namespace ingot {

constexpr std::size_t kLongestViewChain = 32;
constexpr std::int64_t kLongestSizeExpression = 500;

bool has_long_view_chain(Value value);
bool is_long(const Dim& size);

// The same tensor. After a long chain of views it is a copy, and a long size is a symbol that a run binds.
Value shortened(Value value);

}  // namespace ingot
