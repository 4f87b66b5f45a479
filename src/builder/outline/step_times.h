#pragma once

#include "api/runner.h"
#include "builder/outline/plan_outline.h"
#include "runtime/loaded_plan.h"

namespace ingot::builder {

struct StepTimes {
  MeasuredSteps steps;
  Sizes symbols;  // As the run left them, and so with the sizes that came from the data.
};

// Each step's median over several runs, with the device's peaks where it knows them.
StepTimes time_steps(const std::shared_ptr<const runtime::LoadedPlan>& plan, const api::Views& inputs,
                     int threads);

}  // namespace ingot::builder
