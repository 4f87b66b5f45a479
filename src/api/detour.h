// A plan takes sizes of one name to be equal, and an input with a default to be that default. A run that
// departs from either takes a detour through a variant, so the plan keeps its speed for the runs that do not.
#pragma once

#include "api/runner.h"
#include "ingot/engine.h"

namespace ingot::api {

// `planned` runs the engine's own plan.
std::unique_ptr<Runner> with_detour(std::unique_ptr<Runner> planned, const Engine& engine, int threads);

}  // namespace ingot::api
