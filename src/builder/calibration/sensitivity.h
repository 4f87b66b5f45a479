#pragma once

#include "builder/calibration/reference.h"

namespace ingot::builder {

struct Bounded {
  Deviation deviation;
  std::size_t layers_in_float = 0;  // For the sake of the bound.
};

// Leaves layers in float until the outputs are within Calibration::max_error, or the default bound. `options`
// has the ranges, and gains those layers.
Bounded keep_to_bound(const Trials& trials, const Reference& reference, Options& options);

}  // namespace ingot::builder
