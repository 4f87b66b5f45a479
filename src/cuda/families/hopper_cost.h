#pragma once

#include "cuda/families/hopper_tiles.h"

namespace ingot::cuda {

// How long a product takes with that configuration, in microseconds.
double estimate_time(const GemmShape& shape, const GemmConfig& config, const Target& target);

}  // namespace ingot::cuda
