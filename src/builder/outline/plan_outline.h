#pragma once

#include <map>

#include "ingot/outline.h"
#include "runtime/shapes.h"

namespace ingot::builder {

// One run's calls of a step, together.
struct MeasuredStep {
  StepInfo step;
  std::int64_t calls = 0;
};
using MeasuredSteps = std::map<const plan::Step*, MeasuredStep>;

// Gives the outline the plan's graph and its places in memory, for these values of its symbols.
void outline_plan(const plan::Plan& plan, runtime::Integers symbols, const MeasuredSteps& measured,
                  Outline& outline);

}  // namespace ingot::builder
