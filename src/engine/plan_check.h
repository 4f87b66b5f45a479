#pragma once

#include "plan/plan.h"

namespace ingot::engine {

// Whether every index in a plan's tables is in range, which makes it safe to describe. It does not make it
// safe to run: what a launch does with its sizes and addresses is code.
bool is_well_formed(const plan::Plan& plan);

}  // namespace ingot::engine
