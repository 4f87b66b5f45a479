// Shape arithmetic wraps, as an int64 tensor's does, and on the way to a right result it often has to. A size
// that has wrapped in the end would send a kernel beyond its buffers.
#pragma once

#include "runtime/shapes.h"

namespace ingot::runtime {

// Whether any of the slots that this stage evaluated wrapped.
bool wraps(const plan::Block& block, std::uint32_t stage, Integers slots);

// Fails unless all that the stage's checks, buffers and kernels use has its true value.
void refuse_wrapped_sizes(const plan::Block& block, std::uint32_t stage, Integers slots);

}  // namespace ingot::runtime
