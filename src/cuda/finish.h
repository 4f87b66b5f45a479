#pragma once

#include "cuda/backend.h"
#include "cuda/families/emitter.h"
#include "cuda/tune/contests.h"

namespace ingot::cuda {

// Leaves each step one kernel for each of its choices, and gives the plan their cubins.
void finish_plan(plan::Plan& plan, const CandidateTable& table, Cubins& cubins,
                 const BackendOptions& options);

// Lets buffers live on until every step that may run beside their last user has ended. Otherwise the reuse
// of their memory would put independent branches in order.
void keep_branches_apart(plan::Block& block);

}  // namespace ingot::cuda
