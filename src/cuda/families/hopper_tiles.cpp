#include "cuda/families/hopper_tiles.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/math.h"
#include "base/text.h"

namespace ingot::cuda {
namespace {

// The cost model's times are in microseconds. Its constants were fitted to the timings, on an H100, of some
// 4,000 candidates for 330 problems; its first choice is on average 5% behind the best.
// The first four are what one multiprocessor does in a microsecond.
constexpr double kMultiplyAdds = 3.17e6;
constexpr double kBytesFromIdleL2 = 167e3;
constexpr double kBytesFromBusyL2 = 86e3;
constexpr double kInstructions = 165e3;
constexpr double kBytesFromMemory = 2.8e6;  // Of the whole GPU.
constexpr double kLoadLatency = 0.66;
constexpr double kLaunch = 1.15;

constexpr int kProcessorSharedBytes = 228 * 1024;

int stages_within(const HopperTile& tile, int bytes) {
  return std::min(kMostStages, (bytes - tile.shared_bytes(0)) / tile.stage_bytes());
}

// The shared memory of each of `blocks` that share a multiprocessor. The driver takes 1 KiB of each.
int share_of_processor(int blocks) { return kProcessorSharedBytes / blocks - 1024; }

double real(std::int64_t value) { return static_cast<double>(value); }

// Two things that overlap, but not perfectly.
double together(double a, double b) { return std::max(a, b) + 0.11 * std::min(a, b); }

double step_time(const HopperTile& tile, double busy_share) {
  // A narrow wgmma is bound by reading its first operand from shared memory, and TMA by its count of rows.
  const double multiplying = tile.m * std::max(tile.n, 32 + tile.n / 2) * tile.k / kMultiplyAdds;
  const double bandwidth = std::lerp(kBytesFromIdleL2, kBytesFromBusyL2, std::min(busy_share, 1.0));
  const double rows = tile.patch_bytes > 0 ? tile.m / 4.0 : tile.m + tile.n * (tile.share > 1 ? 0.8 : 1);
  return together(multiplying, rows * 128 / bandwidth);
}

double estimate(const GemmShape& shape, const GemmConfig& config, const Target& target) {
  const HopperTile& tile = config.tile;
  const std::int64_t rows = tile.patch_bytes > 0 ? 64 * shape.patches : shape.rows;
  const std::int64_t blocks =
      round_up(ceil_div(rows, tile.m), tile.share) * ceil_div(shape.columns, tile.n) * tile.split;
  const double steps = real(ceil_div(shape.steps(), tile.split));
  // Clusters cannot use every multiprocessor.
  const double rounds = real(ceil_div(blocks, target.processors - (tile.split > 2 ? 4 : 0)));
  const double elements =
      real(tile.m * std::min<std::int64_t>(tile.n, round_up(shape.columns, 16))) / tile.split;
  const double traffic =
      real(shape.rows) *
      real(2 * shape.channels + shape.result_bytes * shape.columns * (shape.has_residual ? 2 : 1)) /
      kBytesFromMemory;
  double products = steps * step_time(tile, real(blocks) / target.processors);

  if (!tile.persistent()) {
    const double exchanging = tile.split > 1 ? 0.16 + 0.02 * tile.split + tile.m * tile.n / 8800.0 : 0;
    const double finishing = elements * (6 + shape.epilogue_cost) / kInstructions + exchanging;
    const double refills = (std::ceil(steps / config.stages) - 1) * kLoadLatency;
    return kLaunch + std::max(std::max(rounds * products, refills) + rounds * finishing + (rounds - 1) * 0.13,
                              1.1 * traffic);
  }
  if (steps > config.stages && tile.patch_bytes == 0)
    products = std::max(products, steps / config.stages * kLoadLatency);
  const double finishing = 0.11 + elements * (3 + shape.epilogue_cost) / kInstructions;
  double total = rounds * (products + finishing);
  if (tile.teams > 1 || !tile.heavy()) {
    const double alone = 1.14 * finishing;  // By half the warps, beside the others' products.
    total = rounds * std::max(1.02 * products, (products + alone) / 2) + std::min(alone, products);
  }
  return kLaunch + (tile.heavy() ? 0.25 : 0) + together(total, traffic);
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
        if (split > 1 && (!shape.may_split || 2 * split > shape.steps() || blocks > 2 * target.processors))
          continue;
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

// One tile across may be narrower than its last piece.
int narrowed(const GemmShape& shape, int width) {
  for (const int narrower : {16, 32, 48, 96, 160}) {
    if (shape.columns <= narrower && narrower > width - 64 && narrower < width) return narrower;
  }
  return width;
}

void add_patches(const GemmShape& shape, const Target& target, std::vector<GemmConfig>& configs) {
  constexpr std::int64_t kMostTaps = 25;  // They are unrolled.
  if (shape.patches == 0 || shape.plane_taps() == 1 || shape.plane_taps() > kMostTaps) return;
  const int k = shape.step_depth();
  const std::int64_t halo_pixels = (7 + shape.filter_width) * (7 + shape.filter_height);
  const std::int64_t steps = shape.steps() / shape.plane_taps();
  for (const int width : {64, 128}) {
    const std::int64_t across = ceil_div(shape.columns, width);
    if ((!fits_columns(shape, width) && (width > 64 || shape.group_columns > 0)) ||
        across > target.processors / 4)
      continue;
    const std::int64_t resident = round_up(shape.steps() * narrowed(shape, width) * k * 2, 1024);
    if (resident > target.shared_bytes) continue;
    for (const auto& [m, teams] : {std::pair{64, 1}, {128, 1}, {64, 2}, {128, 2}, {256, 2}}) {
      const HopperTile tile{.m = m,
                            .n = narrowed(shape, width),
                            .k = k,
                            .teams = teams,
                            .slots = 2,
                            .patch_bytes = static_cast<int>(round_up(halo_pixels * k * 2, 1024)),
                            .resident_bytes = static_cast<int>(resident)};
      const std::int64_t useful =
          steps * ceil_div(ceil_div(shape.patches, m / 64) * across, target.processors);
      const int stages = stages_within(tile, tile.heavy() ? target.shared_bytes : share_of_processor(2));
      if (m * tile.n <= 8192 * teams && stages >= (steps > 1 ? 2 : 1) && (stages >= 2 || useful == 1)) {
        configs.push_back(
            {tile, static_cast<int>(std::min<std::int64_t>(std::max<std::int64_t>(useful, 2), stages))});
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
    tile.n = narrowed(shape, form.n);
    const int pieces = form.m / form.crew / 64 * (form.n / tile.piece_columns(shape.result_bytes));
    tile.slots = std::clamp(pieces, 2, shape.has_residual && shape.steps() <= 8 ? 4 : 2);
    const int stages = stages_within(tile, tile.heavy() ? target.shared_bytes : share_of_processor(2));
    const std::int64_t tiles = ceil_div(shape.rows, tile.m) * ceil_div(shape.columns, tile.n);
    const std::int64_t useful = shape.steps() * ceil_div(tiles, target.processors);
    if (stages < std::min<std::int64_t>(useful, 3)) continue;
    // A ring of whole tiles loads its weights once; see RowWalk.
    const std::int64_t whole_tiles = stages / shape.steps() * shape.steps();
    const std::int64_t most = whole_tiles >= 4 && 4 * whole_tiles >= 3 * stages ? whole_tiles : stages;
    configs.push_back({tile, static_cast<int>(std::clamp<std::int64_t>(useful, 2, most))});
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
  if (shape.plain_output) {
    add_persistent(shape, target, configs);
    add_patches(shape, target, configs);
  }
  for (GemmConfig& config : configs) config.microseconds = estimate(shape, config, target);
  std::stable_sort(configs.begin(), configs.end(),
                   [](const GemmConfig& a, const GemmConfig& b) { return a.microseconds < b.microseconds; });
  return configs;
}

std::string to_string(const GemmConfig& config) {
  const HopperTile& tile = config.tile;
  std::string text = fmt::format("wgmma {}x{}x{}, {} stages", tile.m, tile.n, tile.k, config.stages);
  if (tile.persistent()) text += tile.teams > 1 ? ", in turns" : tile.heavy() ? ", one crew" : ", light";
  if (tile.patch_bytes > 0) text += ", patches";
  if (tile.share > 1) text += ", multicast";
  if (tile.split > 1) text += fmt::format(", split {}", tile.split);
  return text;
}

std::string tile_expression(const HopperTile& tile) {
  return fmt::format("HopperTile{{{}}}",
                     join(std::array{tile.m, tile.n, tile.k, tile.crew, tile.teams, tile.share, tile.slots,
                                     tile.split, tile.patch_bytes, tile.resident_bytes}));
}

}  // namespace ingot::cuda
