#pragma once

#include "passes/fuse/region_builder.h"

namespace ingot {

struct Visibility {
  Value words;                   // [batch, heads, queries]; see base/visible_keys.h.
  bool is_always_plain = false;  // Then they say all that the mask does.
};

// For a mask whose inputs begin with the shape of the scores. A stored one is looked at while building.
Visibility find_visible_keys(Graph& graph, RegionBuilder::Built mask, const Type& scores);

}  // namespace ingot
