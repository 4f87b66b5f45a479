#pragma once

#include <string>

#include "runtime/device.h"

namespace ingot::cuda {

// The usable GPUs. If there are none, `reason` says why.
int device_count(std::string* reason = nullptr);

// Works in the thread's current context if that is on this GPU, and otherwise in its primary context.
// Fails with Code::no_device, the reason and the remedy.
Device& device(int ordinal);

}  // namespace ingot::cuda
