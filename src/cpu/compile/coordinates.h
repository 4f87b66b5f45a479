#pragma once

#include "ir/graph.h"

namespace ingot::cpu {

// The positions and weights of a resampling become tables, where its sizes are known. The interpreter would
// otherwise work them out again for each tile. Needs Maps still unfused.
void tabulate_coordinates(Graph& graph);

}  // namespace ingot::cpu
