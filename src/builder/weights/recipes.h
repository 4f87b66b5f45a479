#pragma once

#include <set>
#include <string>
#include <vector>

#include "engine/recipe.h"
#include "ir/graph.h"

namespace ingot::builder {

// The initializers whose every element a weight holds, each with the way back to it. Their offsets are left
// to be filled in. A conversion that loses something is looked through only if it is to `precision`.
std::vector<engine::Recipe> recipes_in(Value weight, DType precision);

// The initializers that a plan quantises, but also uses in another way. Their codes cannot stand for them.
std::set<std::string> quantized_and_shared(const Values& weights);

}  // namespace ingot::builder
