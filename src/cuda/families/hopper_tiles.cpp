#include "cuda/families/hopper_tiles.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/math.h"
#include "base/text.h"
#include "cuda/families/hopper_cost.h"

namespace ingot::cuda {
namespace {

using Configs = std::vector<GemmConfig>;

constexpr int kProcessorSharedBytes = 228 * 1024;
constexpr int kDriversSharedBytes = 1024;  // Of each block.
constexpr int kRowsOfWgmma = 64;
constexpr int kPatchSide = 8;
// With fewer, loads and products do not overlap.
constexpr int kStagesToOverlap = 3;

int stages_within(const HopperTile& tile, int bytes) {
  return std::min(kMostStages, (bytes - tile.shared_bytes(0)) / tile.stage_bytes());
}

// The shared memory of each of `blocks` that share a multiprocessor.
int share_of_processor(int blocks) { return kProcessorSharedBytes / blocks - kDriversSharedBytes; }

int room_for_stages(const HopperTile& tile, const Target& target) {
  return stages_within(tile, tile.heavy() ? target.shared_bytes : share_of_processor(2));
}

// Whether tiles of that width cover the columns with little waste.
bool fits_columns(const GemmShape& shape, int width) {
  constexpr int kNarrowest = 16;
  constexpr std::int64_t kMostPercent = 115;
  if (shape.group_columns > 0) return shape.group_columns % width == 0;
  const std::int64_t least = round_up(shape.columns, shape.columns > 64 ? 64 : 32);
  return width <= kNarrowest || 100 * round_up(shape.columns, width) <= kMostPercent * least;
}

// A persistent kernel needs some width, and this is its narrowest.
bool fits_persistently(const GemmShape& shape, int width) {
  return fits_columns(shape, width) || (width == 64 && shape.group_columns == 0);
}

// One tile across may be narrower than its last piece.
int narrowed(const GemmShape& shape, int width) {
  for (const int narrower : {16, 32, 48, 96, 160}) {
    if (shape.columns <= narrower && narrower > width - 64 && narrower < width) return narrower;
  }
  return width;
}

bool suits_small_gemm(const GemmShape& shape, int m, int n) {
  const bool is_needlessly_tall = m > kRowsOfWgmma && (shape.rows <= kRowsOfWgmma || n > 64);
  const bool is_needlessly_odd = n % 3 == 0 && shape.columns % n != 0;
  return fits_columns(shape, n) && !is_needlessly_tall && !is_needlessly_odd;
}

// Each block needs two steps of its own, and all must run at once.
bool can_split(const GemmShape& shape, const HopperTile& tile, const Target& target) {
  const std::int64_t blocks = shape.tiles_down(tile.m) * ceil_div(shape.columns, tile.n) * tile.split;
  return shape.may_split && 2 * tile.split <= shape.steps() && blocks <= 2 * target.processors;
}

// With room left for the next kernel, or for the next two.
void add_small_tile(const GemmShape& shape, const HopperTile& tile, Configs& configs) {
  const auto steps =
      static_cast<int>(std::min<std::int64_t>(ceil_div(shape.steps(), tile.split), kMostStages));
  int previous = 0;
  for (const int blocks_at_once : {2, 3}) {
    const int stages = std::min(steps, stages_within(tile, share_of_processor(blocks_at_once)));
    if (stages != previous && stages >= std::min(steps, kStagesToOverlap)) configs.push_back({tile, stages});
    previous = stages;
  }
}

void add_small(const GemmShape& shape, const Target& target, Configs& configs) {
  for (const int m : {64, 128}) {
    for (const int n : {16, 32, 48, 64, 96, 128}) {
      if (!suits_small_gemm(shape, m, n)) continue;
      for (const int split : {1, 2, 3, 4, 6, 8}) {
        const HopperTile tile{
            .m = m, .n = n, .k = shape.step_depth(), .crew = m / kRowsOfWgmma, .split = split};
        if (split == 1 || can_split(shape, tile, target)) add_small_tile(shape, tile, configs);
      }
    }
  }
}

// For a deep product with too few large tiles to fill the GPU, and for widths that a persistent kernel cannot
// store. All blocks run at once.
void add_wide(const GemmShape& shape, const Target& target, Configs& configs) {
  constexpr int kRows = 128;
  constexpr int kFewestSteps = 5;
  for (const int n : {96, 128, 160}) {
    if (shape.rows < kRows || shape.group_columns > 0 || shape.columns % n != 0) continue;
    for (const int split : {1, 2, 3, 4, 6, 8}) {
      const HopperTile tile{.m = kRows, .n = n, .k = shape.step_depth(), .crew = 2, .split = split};
      const std::int64_t blocks = shape.tiles_down(kRows) * (shape.columns / n) * split;
      const std::int64_t steps = shape.steps() / split;
      const bool fills_once = 2 * blocks > target.processors && blocks <= target.processors;
      if (!fills_once || steps < kFewestSteps || (split > 1 && !shape.may_split)) continue;
      const auto stages =
          static_cast<int>(std::min<std::int64_t>(steps, stages_within(tile, target.shared_bytes)));
      configs.push_back({tile, stages});
    }
  }
}

int patch_bytes(const GemmShape& shape, int depth) {
  const int pixels = (kPatchSide - 1 + shape.filter_width) * (kPatchSide - 1 + shape.filter_height);
  return static_cast<int>(round_up(pixels * depth * 2, kSwizzlePeriod));
}

void add_patch_tile(const GemmShape& shape, const HopperTile& tile, std::int64_t across, const Target& target,
                    Configs& configs) {
  constexpr int kMostSumsOfTeam = 8192;  // What its registers hold beside the unrolled taps.
  if (tile.m * tile.n > kMostSumsOfTeam * tile.teams) return;
  const std::int64_t tiles = ceil_div(shape.patches, tile.m / kRowsOfWgmma) * across;
  const std::int64_t loads = shape.steps(tile.k) / shape.plane_taps() * ceil_div(tiles, target.processors);
  const int room = room_for_stages(tile, target);
  if (room < std::min<std::int64_t>(loads, 2)) return;
  configs.push_back({tile, static_cast<int>(std::min<std::int64_t>(std::max<std::int64_t>(loads, 2), room))});
}

// Weights that are too many to stay pass through the ring, and so each tile has many patches to share them.
void add_patches_with_passing_weights(const GemmShape& shape, const Target& target, Configs& configs) {
  constexpr int kWidth = 64;
  const int k = std::min(shape.step_depth(), 32);
  const int n = narrowed(shape, kWidth);
  const HopperTile tile{
      .m = 256,
      .n = n,
      .k = k,
      .teams = 2,
      .slots = 2,
      .patch_bytes = patch_bytes(shape, k),
      .passing_bytes = static_cast<int>(round_up(shape.plane_taps() * n * k * 2, kSwizzlePeriod))};
  if (shape.columns <= kWidth && fits_persistently(shape, kWidth))
    add_patch_tile(shape, tile, 1, target, configs);
}

void add_patches(const GemmShape& shape, const Target& target, Configs& configs) {
  constexpr std::int64_t kMostTaps = 25;  // They are unrolled.
  constexpr int kFewestBlocksOfColumnTile = 4;
  if (shape.patches == 0 || shape.plane_taps() == 1 || shape.plane_taps() > kMostTaps) return;
  const int k = shape.step_depth();
  add_patches_with_passing_weights(shape, target, configs);
  for (const int width : {64, 128}) {
    const std::int64_t across = ceil_div(shape.columns, width);
    const int n = narrowed(shape, width);
    const std::int64_t weight_bytes = round_up(shape.steps() * n * k * 2, kSwizzlePeriod);
    if (!fits_persistently(shape, width) || across > target.processors / kFewestBlocksOfColumnTile ||
        weight_bytes > target.shared_bytes)
      continue;
    for (const auto& [m, teams] : {std::pair{64, 1}, {128, 1}, {64, 2}, {128, 2}, {256, 2}}) {
      const HopperTile tile{.m = m,
                            .n = n,
                            .k = k,
                            .teams = teams,
                            .slots = 2,
                            .patch_bytes = patch_bytes(shape, k),
                            .resident_bytes = static_cast<int>(weight_bytes)};
      add_patch_tile(shape, tile, across, target, configs);
    }
  }
}

// A shallow product has little time to hide its residual's loads, and so stages more of them.
int slots_for(const GemmShape& shape, int pieces) {
  constexpr int kShallowSteps = 8;
  return std::clamp(pieces, 2, shape.has_residual && shape.steps() <= kShallowSteps ? 4 : 2);
}

// A ring of whole tiles loads its weights once (see RowWalk), which is worth a quarter of the stages.
std::int64_t preferring_whole_tiles(int room, std::int64_t steps) {
  const std::int64_t whole = room / steps * steps;
  return whole > kStagesToOverlap && 4 * whole >= 3 * room ? whole : room;
}

bool gains_from_multicast(const GemmShape& shape, const HopperTile& tile) {
  constexpr int kFewestSteps = 6;
  constexpr int kFewestTilesDown = 8;
  return shape.matrix_rows == 0 && tile.heavy() && tile.n >= 128 && shape.steps() >= kFewestSteps &&
         shape.rows >= kFewestTilesDown * tile.m;
}

// TMA stores whole tiles.
bool divides_matrices(const GemmShape& shape, int tile_rows) {
  return shape.matrix_rows == 0 || (shape.has_fixed_matrix_rows && shape.matrix_rows % tile_rows == 0);
}

void add_persistent(const GemmShape& shape, const Target& target, Configs& configs) {
  struct Form {
    int m, n, crew, teams;
  };
  constexpr Form kForms[] = {{128, 256, 2, 1}, {256, 128, 2, 1}, {128, 192, 2, 1}, {192, 192, 3, 1},
                             {192, 128, 3, 1}, {128, 128, 2, 1}, {256, 64, 2, 1},  {128, 192, 1, 2},
                             {128, 128, 1, 2}, {64, 256, 1, 2},  {64, 192, 1, 2},  {64, 128, 1, 2},
                             {128, 64, 1, 2},  {256, 64, 1, 2},  {64, 64, 1, 1},   {64, 128, 1, 1},
                             {128, 64, 1, 1},  {64, 192, 1, 1},  {128, 128, 1, 1}};
  for (const Form& form : kForms) {
    if (!fits_persistently(shape, form.n) || !divides_matrices(shape, form.m)) continue;
    HopperTile tile{
        .m = form.m, .n = form.n, .k = shape.step_depth(), .crew = form.crew, .teams = form.teams};
    tile.n = narrowed(shape, form.n);
    const int strips = form.m / form.crew / kRowsOfWgmma;
    const int stored_columns = shape.pairs_columns ? form.n / 2 : form.n;
    tile.slots = slots_for(shape, strips * (stored_columns / tile.piece_columns(shape.result_bytes)));

    const std::int64_t tiles = shape.tiles_down(tile.m) * ceil_div(shape.columns, tile.n);
    const std::int64_t loads = shape.steps() * ceil_div(tiles, target.processors);
    const int room = room_for_stages(tile, target);
    if (room < std::min<std::int64_t>(loads, kStagesToOverlap)) continue;
    const auto stages = static_cast<int>(
        std::min(std::max<std::int64_t>(loads, 2), preferring_whole_tiles(room, shape.steps())));
    configs.push_back({tile, stages});
    if (!gains_from_multicast(shape, tile)) continue;
    tile.share = 2;
    configs.push_back({tile, stages});
  }
}

// Only a row's last piece may be partial.
bool can_pair_columns(const GemmShape& shape, const HopperTile& tile) {
  return !tile.persistent() || tile.n / 2 % tile.piece_columns(shape.result_bytes) == 0 ||
         tile.n >= shape.columns;
}

// A warp must hold whole parts. A split deals squares of 16 columns round the blocks.
bool can_sum_parts(const GemmShape& shape, const HopperTile& tile) {
  constexpr int kSquare = 16;
  if (shape.part_columns == kSquare) return true;
  if (tile.split == 1) return tile.n % shape.part_columns == 0;
  return tile.warps() % tile.split == 0 && tile.n % (tile.split * shape.part_columns) == 0 &&
         shape.columns % tile.n == 0;
}

// Unlike a heavy block, a light one starts while the kernel before it still runs. The cost model does not see
// that gain, but the timing of a whole short run does. So two come among those that a default build times.
void promote_light_tiles(Configs& configs) {
  constexpr double kLongestMicroseconds = 20;
  constexpr double kSlowest = 1.4;
  constexpr std::ptrdiff_t kPlaces[] = {kUsualCandidates - 2, kUsualCandidates - 1};
  const auto is_light = [&](const GemmConfig& config) {
    return config.tile.persistent() && !config.tile.heavy() &&
           config.microseconds < std::min(kSlowest * configs[0].microseconds, kLongestMicroseconds);
  };
  if (configs.empty() || !configs[0].tile.heavy()) return;
  auto next = configs.begin();
  for (const std::ptrdiff_t place : kPlaces) {
    const auto light = std::find_if(next, configs.end(), is_light);
    if (light == configs.end()) return;
    const auto to = std::min(light - configs.begin(), place) + configs.begin();
    std::rotate(to, light, light + 1);
    next = to + 1;
  }
}

}  // namespace

std::int64_t GemmShape::tiles_down(int tile_rows) const {
  return matrix_rows == 0 ? ceil_div(rows, tile_rows)
                          : ceil_div(rows, matrix_rows) * ceil_div(matrix_rows, tile_rows);
}

// The depth that wastes least of a tap's last step; a tap's steps must not run into another group's channels.
int GemmShape::step_depth() const {
  if (group_columns > 0) return channels % 64 == 0 ? 64 : channels % 32 == 0 ? 32 : 16;
  if (channels <= 32) return channels <= 16 ? 16 : 32;
  return taps > 1 && channels < 128 && round_up(channels, 32) < round_up(channels, 64) ? 32 : 64;
}

std::int64_t GemmShape::steps(int depth) const { return taps * ceil_div(channels, depth); }

std::vector<GemmConfig> hopper_configs(const GemmShape& shape, const Target& target) {
  std::vector<GemmConfig> configs;
  add_small(shape, target, configs);
  add_wide(shape, target, configs);
  if (shape.plain_output) {
    add_persistent(shape, target, configs);
    add_patches(shape, target, configs);
  }
  std::erase_if(configs, [&](const GemmConfig& config) {
    if (shape.has_weights_in_rows) return config.tile.n % kPanelColumns != 0 || config.tile.share > 1;
    return (shape.pairs_columns && !can_pair_columns(shape, config.tile)) ||
           (shape.part_columns > 0 && !can_sum_parts(shape, config.tile));
  });
  for (GemmConfig& config : configs) config.microseconds = estimate_time(shape, config, target);
  std::stable_sort(configs.begin(), configs.end(),
                   [](const GemmConfig& a, const GemmConfig& b) { return a.microseconds < b.microseconds; });
  promote_light_tiles(configs);
  return configs;
}

// Wide enough that the tiles which run at once form a square, which loads least; and wider while L2 keeps the
// weights.
std::int64_t band_width(const GemmShape& shape, const HopperTile& tile, const Target& target) {
  constexpr std::int64_t kBytesKeptInL2 =
      12 << 20;  // Each half of an H100's has its own copy, beside the rows that pass.
  const std::int64_t across = ceil_div(shape.columns, tile.n);
  if (shape.matrix_rows > 0) return across;
  const std::int64_t square = std::llround(std::sqrt(target.processors * tile.m / tile.n));
  const std::int64_t kept = kBytesKeptInL2 / (shape.taps * shape.channels * 2 * tile.n);
  return ceil_div(across, std::max<std::int64_t>(across / std::max(square, kept), 1));
}

std::string to_string(const GemmConfig& config) {
  const HopperTile& tile = config.tile;
  std::string text = fmt::format("wgmma {}x{}x{}, {} stages", tile.m, tile.n, tile.k, config.stages);
  if (tile.persistent()) text += tile.teams > 1 ? ", in turns" : tile.heavy() ? ", one crew" : ", light";
  if (tile.patch_bytes > 0) text += tile.passing_bytes > 0 ? ", patches with weights" : ", patches";
  if (tile.share > 1) text += ", multicast";
  if (tile.split > 1) text += fmt::format(", split {}", tile.split);
  return text;
}

std::string tile_expression(const HopperTile& tile) {
  return fmt::format("HopperTile{{{}}}",
                     join(std::array{tile.m, tile.n, tile.k, tile.crew, tile.teams, tile.share, tile.slots,
                                     tile.split, tile.patch_bytes, tile.resident_bytes, tile.passing_bytes}));
}

}  // namespace ingot::cuda
