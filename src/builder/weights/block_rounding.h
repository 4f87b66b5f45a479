#pragma once

#include "frontend/onnx/packed_initializer.h"
#include "ir/ops/error_feedback.h"

namespace ingot::builder {

// Rounds floats of [filters, depth] to 4 or 8 bits. `block` divides the depth. Gives nothing if a weight is
// not finite.
std::optional<onnx::PackedInitializer> round_in_blocks(const Array& filters, int bits, std::int64_t block,
                                                       const ErrorFeedback& feedback);

}  // namespace ingot::builder
