#include "cuda/compile/hopper_tiles.h"

#include <algorithm>
#include <cmath>

#include "base/math.h"
#include "base/text.h"

namespace ingot::cuda {
namespace {

// Of one multiprocessor, in a microsecond.
constexpr double kMultiplyAdds = 6.2e6;
constexpr double kBytesFromL2 = 75e3;
constexpr double kBytesFromL2WhenBusy = 52e3;
constexpr double kBytesFromMemory = 2.7e6;  // Of the whole GPU.

constexpr int kProcessorSharedBytes = 228 * 1024;

int stages_within(const HopperTile& tile, int bytes) {
  return std::min(kMostStages, (bytes - tile.shared_bytes(0)) / tile.stage_bytes());
}

// The shared memory of each of `blocks` that share a multiprocessor. The driver takes 1 KiB of each.
int share_of_processor(int blocks) { return kProcessorSharedBytes / blocks - 1024; }

double real(std::int64_t value) { return static_cast<double>(value); }

double step_time(const HopperTile& tile, double bandwidth) {
  // A narrow wgmma is bound by reading its first operand from shared memory, and TMA by its rows.
  const double multiplying = tile.m * std::max(tile.n, 48 + tile.n / 2) * tile.k / kMultiplyAdds;
  const double loading = (tile.m + real(tile.n) / tile.share) * std::max(tile.k * 2, 64) / bandwidth;
  return std::max(multiplying, loading) + 0.1 * std::min(multiplying, loading);
}

double estimate(const GemmShape& shape, const GemmConfig& config, const Target& target) {
  const HopperTile& tile = config.tile;
  const std::int64_t tiles =
      round_up(ceil_div(shape.rows, tile.m), tile.share) * ceil_div(shape.columns, tile.n);
  const double steps = real(ceil_div(shape.steps(), tile.split));
  const double rounds = real(ceil_div(tiles * tile.split, target.processors));
  const double elements =
      real(tile.m * std::min<std::int64_t>(tile.n, round_up(shape.columns, 16))) / tile.split;
  const double traffic = 2 * real(shape.rows) *
                         real(shape.channels + shape.columns * (shape.has_residual ? 2 : 1)) /
                         kBytesFromMemory;
  const double bandwidth = tiles * tile.split > target.processors ? kBytesFromL2WhenBusy : kBytesFromL2;
  // A short ring cannot cover the latency of a load.
  const double products =
      steps * std::max(step_time(tile, bandwidth), steps > config.stages ? 0.55 / config.stages : 0);

  if (!tile.persistent()) {
    const double finishing = elements * (6 + shape.epilogue_cost) / 160e3 +
                             (tile.split > 1 ? 0.4 + 0.03 * tile.split + tile.m * tile.n / 20e3 : 0);
    const bool crowds_out_next = tile.shared_bytes(config.stages) > share_of_processor(2);
    const double later_rounds = (rounds - 1) * (products + finishing + (crowds_out_next ? 1.5 : 0.3));
    return std::max(1.1 + (crowds_out_next ? 0.3 : 0) + products + finishing + later_rounds,
                    1.1 + 1.3 * traffic);
  }
  const double finishing = 0.2 + elements * (3 + shape.epilogue_cost) / 160e3;
  const bool overlaps = tile.teams > 1 || !tile.heavy();
  const double alone = finishing * (tile.warps() == 4 * tile.teams ? 1.5 : 1);
  const double each = overlaps ? std::max(products * 1.04, (products + alone) / 2) : products + finishing;
  const double total = rounds * each + (overlaps ? std::min(alone, products) : 0);
  return (tile.heavy() ? 1.8 : 1.1) + std::max(total, traffic) + 0.15 * std::min(total, traffic);
}

bool fits_columns(const GemmShape& shape, int width) {
  if (shape.group_columns > 0) return shape.group_columns % width == 0;
  const std::int64_t padded = round_up(shape.columns, width);
  return width <= 16 || real(padded) <= real(round_up(shape.columns, shape.columns > 64 ? 64 : 32)) * 1.15;
}

void add_small(const GemmShape& shape, const Target& target, std::vector<GemmConfig>& configs) {
  for (const int m : {64, 128}) {
    for (const int n : {16, 32, 48, 64, 96, 128}) {
      if (!fits_columns(shape, n) || (m == 128 && (shape.rows <= 64 || n > 64)) ||
          (n % 3 == 0 && shape.columns % n != 0))
        continue;
      for (const int split : {1, 2, 3, 4, 6, 8}) {
        const std::int64_t blocks = ceil_div(shape.rows, m) * ceil_div(shape.columns, n) * split;
        if (split > 1 && (2 * split > shape.steps() || blocks > 2 * target.processors)) continue;
        const HopperTile tile{.m = m, .n = n, .k = shape.step_depth(), .crew = m / 64, .split = split};
        const auto steps =
            static_cast<int>(std::min<std::int64_t>(ceil_div(shape.steps(), split), kMostStages));
        int previous = 0;
        // Room for the next kernel, or for the next two.
        for (const int blocks_at_once : {2, 3}) {
          const int stages = std::min(steps, stages_within(tile, share_of_processor(blocks_at_once)));
          if (stages != previous && stages >= std::min(steps, 3)) configs.push_back({tile, stages});
          previous = stages;
        }
      }
    }
  }
}

void add_persistent(const GemmShape& shape, const Target& target, std::vector<GemmConfig>& configs) {
  struct Form {
    int m, n, crew, teams;
  };
  constexpr Form kForms[] = {{128, 256, 2, 1}, {256, 128, 2, 1}, {128, 192, 2, 1}, {192, 192, 3, 1},
                             {192, 128, 3, 1}, {128, 128, 2, 1}, {256, 64, 2, 1},  {128, 192, 1, 2},
                             {128, 128, 1, 2}, {64, 256, 1, 2},  {64, 192, 1, 2},  {64, 128, 1, 2},
                             {128, 64, 1, 2},  {256, 64, 1, 2},  {64, 64, 1, 1},   {64, 128, 1, 1},
                             {128, 64, 1, 1},  {64, 192, 1, 1},  {128, 128, 1, 1}};
  for (const Form& form : kForms) {
    HopperTile tile{
        .m = form.m, .n = form.n, .k = shape.step_depth(), .crew = form.crew, .teams = form.teams};
    if (!fits_columns(shape, form.n) && !(form.n == 64 && shape.group_columns == 0)) continue;
    // One tile across may be narrower than its last piece.
    for (const int narrower : {160, 96, 48, 32, 16}) {
      if (shape.columns <= narrower && narrower > form.n - 64 && narrower < form.n) tile.n = narrower;
    }
    const int pieces = form.m / form.crew / 64 * (form.n / 64);
    tile.slots = std::clamp(pieces, 2, shape.has_residual && shape.steps() <= 8 ? 4 : 2);
    const int stages = stages_within(tile, tile.heavy() ? target.shared_bytes : share_of_processor(2));
    const std::int64_t tiles = ceil_div(shape.rows, tile.m) * ceil_div(shape.columns, tile.n);
    const std::int64_t useful = shape.steps() * ceil_div(tiles, target.processors);
    if (stages < std::min<std::int64_t>(useful, 3)) continue;
    configs.push_back({tile, static_cast<int>(std::clamp<std::int64_t>(useful, 2, stages))});
    if (!tile.heavy() || tile.n < 128 || shape.steps() < 8 || shape.rows < 8 * tile.m) continue;
    configs.push_back(configs.back());
    configs.back().tile.share = 2;
  }
}

}  // namespace

// The depth that wastes least of a tap's last step; a tap's steps must not run into another group's channels.
int GemmShape::step_depth() const {
  if (group_columns > 0) return channels % 64 == 0 ? 64 : channels % 32 == 0 ? 32 : 16;
  if (channels <= 32) return channels <= 16 ? 16 : 32;
  return taps > 1 && channels < 128 && round_up(channels, 32) < round_up(channels, 64) ? 32 : 64;
}

std::int64_t GemmShape::steps() const { return taps * ceil_div(channels, step_depth()); }

std::vector<GemmConfig> hopper_configs(const GemmShape& shape, const Target& target) {
  std::vector<GemmConfig> configs;
  add_small(shape, target, configs);
  if (shape.plain_output) add_persistent(shape, target, configs);
  for (GemmConfig& config : configs) config.microseconds = estimate(shape, config, target);
  std::stable_sort(configs.begin(), configs.end(),
                   [](const GemmConfig& a, const GemmConfig& b) { return a.microseconds < b.microseconds; });
  return configs;
}

std::string to_string(const GemmConfig& config) {
  const HopperTile& tile = config.tile;
  std::string text = fmt::format("wgmma {}x{}x{}, {} stages", tile.m, tile.n, tile.k, config.stages);
  if (tile.persistent()) text += tile.teams > 1 ? ", in turns" : tile.heavy() ? ", one crew" : ", light";
  if (tile.share > 1) text += ", multicast";
  if (tile.split > 1) text += fmt::format(", split {}", tile.split);
  return text;
}

std::string tile_expression(const HopperTile& tile) {
  return fmt::format("HopperTile{{{}, {}, {}, {}, {}, {}, {}, {}}}", tile.m, tile.n, tile.k, tile.crew,
                     tile.teams, tile.share, tile.slots, tile.split);
}

}  // namespace ingot::cuda
