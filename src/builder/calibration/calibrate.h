#pragma once

#include "api/devices.h"
#include "builder/model.h"

namespace ingot::builder {

// The options with the ranges and the float layers that their data gives, and without the data. Options for a
// float precision are only checked.
Options calibrated(const SourceModel& model, const std::vector<api::Target>& targets, Options options);

}  // namespace ingot::builder
