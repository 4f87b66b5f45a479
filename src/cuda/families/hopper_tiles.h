// Which tiles are worth trying for a product on Hopper. Pure, so it is tested without a GPU.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cuda/kernels/hopper_tile.h"
#include "cuda/target.h"

namespace ingot::cuda {

constexpr int kSwizzlePeriod = 1024;  // In bytes.

struct GemmShape {
  std::int64_t rows = 0;
  std::int64_t columns = 0;   // Of all groups.
  std::int64_t channels = 0;  // Of one tap, in pairs of bytes.
  std::int64_t taps = 1;
  std::int64_t group_columns = 0;  // If it is grouped: a tile must lie within a group.
  std::int64_t matrix_rows = 0;    // If it is batched: a tile must lie within a matrix.
  bool has_fixed_matrix_rows = false;
  int result_bytes = 2;
  bool plain_output = true;  // TMA can store it.
  bool may_split = true;     // Its depth, over a cluster.
  bool has_residual = false;
  int epilogue_cost = 0;
  bool has_weights_in_rows = false;  // See Product.
  bool pairs_columns = false;        // See Fused.
  int part_columns = 0;
  // Set for a convolution without stride or dilation: how many patches of 8x8 pixels cover its result.
  std::int64_t patches = 0;
  int filter_width = 1;
  int filter_height = 1;

  int plane_taps() const { return filter_width * filter_height; }
  std::int64_t tiles_down(int tile_rows) const;
  int step_depth() const;
  std::int64_t steps(int depth) const;
  std::int64_t steps() const { return steps(step_depth()); }
};

struct GemmConfig {
  HopperTile tile;
  int stages = 0;
  double microseconds = 0;  // By the cost model.
};

// The likely fastest first. Each is right for any number of rows.
std::vector<GemmConfig> hopper_configs(const GemmShape& shape, const Target& target);

// How many tiles across a persistent kernel takes before it moves down.
std::int64_t band_width(const GemmShape& shape, const HopperTile& tile, const Target& target);

std::string to_string(const GemmConfig& config);
// As C++, for a template argument.
std::string tile_expression(const HopperTile& tile);

}  // namespace ingot::cuda
