// Which tiles are worth trying for TiledGemm. Pure, so it is tested without a GPU.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cuda/kernels/tiled_shape.h"
#include "cuda/target.h"

namespace ingot::cuda {

struct TiledProblem {
  std::int64_t batches = 1;
  std::int64_t rows = 0;  // Of one batch.
  std::int64_t columns = 0;
  std::int64_t steps = 0;
  bool on_tensor_cores = false;
  int part_columns = 0;  // See Fused.
};

// The likely fastest first. Each is right for any sizes.
std::vector<TiledShape> tiled_shapes(const TiledProblem& problem, const Target& target);

std::string label_of(const TiledShape& tile, bool on_tensor_cores);
// As C++, for a template argument.
std::string tile_expression(const TiledShape& tile);

}  // namespace ingot::cuda
