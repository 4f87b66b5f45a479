#pragma once

#include "cuda/families/family.h"

namespace ingot::cuda {

// A kernel for a large copy between layouts that are contiguous along different axes, if the Map is one. It
// may also change one float type for another.
std::optional<Choice> transposing_copy(const Emitter& emitter, const Map& map,
                                       std::span<const Operand> operands);

}  // namespace ingot::cuda
