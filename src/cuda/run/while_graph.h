// A loop as a CUDA graph with a conditional node.
#pragma once

#include <memory>

#include "cuda/run/gpu.h"
#include "runtime/device.h"

namespace ingot::cuda {

bool driver_has_loops();
// The kernel that ends each iteration. The driver compiles it, so keep it.
std::shared_ptr<const Module> load_loop_test(Gpu& gpu);
// See Device::record_loop.
std::unique_ptr<DeviceLoop> record_while_graph(Gpu& gpu, const Module& test,
                                               const Device::Iteration& iteration, const std::byte* condition,
                                               std::byte* counter);

}  // namespace ingot::cuda
