#include "cuda/families/attention_tiles.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/math.h"

namespace ingot::cuda {
namespace {

// The widths that wgmma.cuh has.
constexpr int kValueWidths[] = {32, 48, 64, 96, 128, 160, 192, 256};
// Two for the products in flight, and one on its way.
constexpr int kFewestStages = 3;
constexpr int kMostUsefulStages = 10;

int value_width_for(int value_depth) {
  const auto found = std::ranges::lower_bound(kValueWidths, value_depth);
  return found != std::end(kValueWidths) ? *found : *std::prev(found);
}

// A thread holds its share of the results, of the scores and of their weights, and some more.
bool fits_registers(const AttentionTile& tile, bool reads_tables) {
  constexpr int kForTables = 44;
  constexpr int kForAddresses = 30;
  constexpr int kRegistersByCrew[] = {200, 232, 160};
  const int most = tile.blocks_per_processor() == 1 && tile.crew == 1 ? 255 : kRegistersByCrew[tile.crew - 1];
  const int others = kForAddresses + (reads_tables ? kForTables : 0);
  return tile.value_width / 2 + tile.keys / 2 + tile.keys / 4 + others <= most;
}

// More warpgroups share each block of keys, and overlap better; but the GPU needs enough items.
double estimate_attention(const AttentionShape& shape, const AttentionTile& tile, const Target& target) {
  // Measured on an H100: microseconds for 128 keys 64 wide, by the size of the crew. Two blocks of one
  // warpgroup on a multiprocessor take the second figure together.
  constexpr double kBlockTimes[] = {0.85, 1.15, 1.5};
  // What a block of keys costs whatever its size, in keys.
  constexpr int kKeysOfOverhead = 24;
  const std::int64_t items = shape.sequences * ceil_div(shape.queries, 64 * tile.crew) *
                             ceil_div(shape.value_depth, tile.value_width);
  const std::int64_t rounds = ceil_div(items, target.processors);
  const bool runs_in_pairs = tile.blocks_per_processor() == 2 && rounds > 1;
  const double each = (runs_in_pairs ? kBlockTimes[1] / 2 : kBlockTimes[tile.crew - 1]) *
                      (tile.keys + kKeysOfOverhead) / (128 + kKeysOfOverhead);
  return each * static_cast<double>(rounds * ceil_div(shape.keys, tile.keys));
}

}  // namespace

std::vector<AttentionConfig> attention_configs(const AttentionShape& shape, const Target& target) {
  std::vector<AttentionConfig> configs;
  for (int crew = 1; crew <= 3; ++crew) {
    for (const int keys : {128, 64, 32}) {
      const AttentionTile tile{crew, keys, shape.depth, value_width_for(shape.value_depth)};
      const int room = target.shared_bytes / tile.blocks_per_processor() - tile.ring().shared_bytes(0);
      const int stages = std::min(room / tile.ring().stage_bytes(), kMostUsefulStages);
      if (stages < kFewestStages || !fits_registers(tile, shape.reads_tables)) continue;
      configs.push_back({tile, stages, estimate_attention(shape, tile, target)});
      // A smaller block gains only where this one would be padded by as much.
      if (keys <= 64 || round_up(shape.keys, keys / 2) == round_up(shape.keys, keys)) break;
    }
  }
  std::ranges::stable_sort(configs, {}, &AttentionConfig::microseconds);
  return configs;
}

std::string to_string(const AttentionConfig& config) {
  return fmt::format("wgmma attention, {} queries, {} keys, {} stages", 64 * config.tile.crew,
                     config.tile.keys, config.stages);
}

}  // namespace ingot::cuda
