#pragma once

#include "api/engine_state.h"
#include "api/runner.h"

namespace ingot::api {

// The context of an engine that has a plan. It follows that engine's refits.
std::unique_ptr<Runner> make_plan_runner(std::shared_ptr<LivePlan> live, int threads);

}  // namespace ingot::api
