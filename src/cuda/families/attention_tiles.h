// Which tiles are worth trying for an attention on Hopper. Pure, so it is tested without a GPU.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cuda/kernels/attention_tile.h"
#include "cuda/target.h"

namespace ingot::cuda {

struct AttentionShape {
  std::int64_t sequences = 0;  // The batch times the heads.
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  int depth = 0;
  int value_depth = 0;
  bool reads_tables = false;  // In its score program.
};

struct AttentionConfig {
  AttentionTile tile;
  int stages = 0;
  double microseconds = 0;  // By the cost model.
};

// The likely fastest first. Each is right for any number of sequences, queries and keys.
std::vector<AttentionConfig> attention_configs(const AttentionShape& shape, const Target& target);

std::string to_string(const AttentionConfig& config);

}  // namespace ingot::cuda
