// How much memory a plan needs for given sizes, worked out without running it.
#pragma once

#include "ingot/info.h"
#include "runtime/shapes.h"

namespace ingot::runtime {

// Values for every symbol, from the hints: the first profile's optimum, and the maximum of the profile
// that needs the most memory.
Sizes typical_symbols(const plan::Plan& plan);
Sizes largest_symbols(const plan::Plan& plan);

// Those of every stage, as if the data gave the sizes that `symbols` has.
Sizes all_slots(const plan::Block& block, Integers symbols);

// Exact for a plan of one stage. With branches and loops, an estimate.
MemoryNeed memory_need(const plan::Plan& plan, Integers symbols);

}  // namespace ingot::runtime
