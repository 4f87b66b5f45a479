#pragma once

#include "cpu/compile/draft.h"

namespace ingot::cpu {

// Each loop is a pass over the tile. So where cheap operations follow each other, and nothing else reads
// what lies between them, the last becomes a chain of them all (cpu/kernels/chain.h).
void form_chains(std::vector<Draft>& drafts, const Indices& live);

}  // namespace ingot::cpu
