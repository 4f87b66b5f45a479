// TensorRT's calibrators, calibration caches and dynamic ranges, as Ingot's calibration.
#pragma once

#include "emitter.h"
#include "ingot/tensorrt/build.h"

namespace ingot::trt {

// Builds in INT8 from the first of these that there is: the model's own scales, the calibrator's cache, its
// batches, and the tensors' ranges.
Engine build_int8(Emitter& emitter, const BuildSettings& settings, Options options, const Log& log);

}  // namespace ingot::trt
