#pragma once

#include <vector>

#include "engine/recipe.h"
#include "ir/graph.h"

namespace ingot::builder {

// The initializers whose every element a weight holds, each with the way back to it. Their offsets are left
// to be filled in. A conversion that loses something is looked through only if it is to `precision`.
std::vector<engine::Recipe> recipes_in(Value weight, DType precision);

}  // namespace ingot::builder
