#pragma once

#include "ingot/tensorrt/build.h"

namespace ingot::trt {

// Fails if the engine would not be what the program asked for, and warns of what has no effect.
void check_settings(const Definition& definition, const BuildSettings& settings, const Log& log);

}  // namespace ingot::trt
