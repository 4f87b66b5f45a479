#pragma once

#include "cuda/run/gpu.h"
#include "runtime/device.h"

namespace ingot::cuda {

// At the highest clock, which a GPU under full load does not hold.
Peak peak_of(const Gpu& gpu, const plan::Launch& launch);

}  // namespace ingot::cuda
