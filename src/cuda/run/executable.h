#pragma once

#include "cuda/run/gpu.h"
#include "runtime/device.h"

namespace ingot::cuda {

std::unique_ptr<Executable> make_executable(Gpu& gpu, Device& device, const plan::Plan& plan);

}  // namespace ingot::cuda
