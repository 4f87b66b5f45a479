#pragma once

#include "api/devices.h"
#include "builder/model.h"

namespace ingot::builder {

// Replaces the options' data with what it gives: ranges, float layers, and in the metadata the error that was
// measured. Packs the model's weights, if the options say so. Options for floats alone are only checked.
void calibrate(SourceModel& model, const std::vector<api::Target>& targets, Options& options);

}  // namespace ingot::builder
