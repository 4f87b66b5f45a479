#pragma once

#include "builder/calibration/trial.h"

namespace ingot::builder {

// The layers to leave in float so that the samples' outputs are within Calibration::max_error. `options` has
// the ranges.
std::vector<std::string> most_sensitive_layers(const Trials& trials, const Options& options,
                                               const std::vector<Batch>& samples);

}  // namespace ingot::builder
