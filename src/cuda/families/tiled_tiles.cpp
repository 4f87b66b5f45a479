#include "cuda/families/tiled_tiles.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/math.h"
#include "base/text.h"

namespace ingot::cuda {
namespace {

// A warp with 64x64 sums reads shared memory no faster than the tensor cores multiply.
constexpr TiledShape kTensorTiles[] = {
    {256, 128, 4, 2},   {128, 256, 2, 4},  {128, 128, 2, 2},  {128, 128, 2, 4},  {256, 64, 4, 2},
    {128, 96, 2, 2},    {128, 64, 2, 2},   {64, 128, 2, 2},   {128, 64, 4, 1},   {64, 64, 2, 2},
    {128, 32, 4, 1},    {64, 32, 2, 2},    {32, 64, 2, 2},    {32, 32, 2, 2},    {128, 16, 4, 1},
    {128, 64, 2, 2, 2}, {64, 64, 2, 2, 2}, {64, 48, 4, 1, 2}, {64, 32, 2, 2, 2}, {32, 64, 2, 2, 2},
    {32, 32, 2, 2, 3},  {32, 16, 2, 1, 4}, {16, 32, 1, 2, 4}};
constexpr TiledShape kPlainTiles[] = {{256, 128, 4, 2}, {128, 128, 2, 2},  {128, 128, 4, 2},
                                      {128, 64, 4, 1},  {64, 128, 2, 2},   {64, 64, 2, 2},
                                      {128, 32, 4, 1},  {64, 32, 4, 1},    {32, 64, 2, 2},
                                      {32, 32, 2, 2},   {64, 64, 2, 1, 2}, {32, 32, 2, 1, 4}};

// Estimates for one multiprocessor, in clock cycles. They only rank the tiles, of which the tuner times
// several.
constexpr double kTensorSumsInCycle = 20;  // For one step.
constexpr double kPlainSumsInCycle = 3.5;
constexpr double kBytesFromL2InCycle = 40;
constexpr double kSumsStoredInCycle = 10;
constexpr double kCyclesOfLoneStep = 260;  // A barrier, and a chain of loads and products.
constexpr double kCyclesOfLoad = 700;
constexpr double kCyclesToAddTeams = 250;
constexpr double kShareBesideProducts = 0.2;  // Of the work that mostly hides behind the longest.
constexpr int kMostBlocksAtOnce = 4;

double cycles_of_step(const TiledShape& tile, bool on_tensor_cores) {
  const double multiplying = tile.m * tile.n / (on_tensor_cores ? kTensorSumsInCycle : kPlainSumsInCycle);
  // Shared memory moves one row of a step in a cycle. Plain sums read each row again for four more of the
  // other operand.
  const int rows_read = tile.warps_down * tile.warps_across * (tile.warp_rows() + tile.warp_columns()) *
                        (on_tensor_cores ? 1 : 3);
  const std::array<double, 3> parts{multiplying, static_cast<double>(rows_read + tile.m + tile.n),
                                    tile.team_bytes() / kBytesFromL2InCycle};
  return (1 - kShareBesideProducts) * std::ranges::max(parts) +
         kShareBesideProducts * (parts[0] + parts[1] + parts[2]);
}

double estimate_cycles(const TiledShape& tile, const TiledProblem& problem, const Target& target) {
  const std::int64_t blocks =
      problem.batches * ceil_div(problem.rows, tile.m) * ceil_div(problem.columns, tile.n);
  const std::int64_t rounds = ceil_div(blocks, target.processors);
  const int at_once =
      std::clamp(target.shared_bytes / (tile.stages * tile.stage_bytes()), 1, kMostBlocksAtOnce);
  const auto steps = static_cast<double>(ceil_div(problem.steps, tile.teams));
  const double working = steps * tile.teams * cycles_of_step(tile, problem.on_tensor_cores) +
                         tile.m * tile.n / kSumsStoredInCycle;
  const double waiting = steps * std::max(kCyclesOfLoneStep, kCyclesOfLoad / (tile.stages - 1));
  const double alone = kCyclesOfLoad + (tile.teams > 1 ? kCyclesToAddTeams : 0);
  const auto turns = static_cast<double>(ceil_div(rounds, at_once));
  return std::max(static_cast<double>(rounds) * working, turns * waiting) + turns * alone;
}

// A small tile is chosen for want of parallel work, and then only a deep pipeline hides its loads.
int stages_for(const TiledShape& tile, const TiledProblem& problem, const Target& target) {
  constexpr int kSmallTile = 64 * 64;
  const std::int64_t blocks =
      problem.batches * ceil_div(problem.rows, tile.m) * ceil_div(problem.columns, tile.n);
  const bool has_company = blocks > 2 * std::int64_t{target.processors};
  const int wanted = tile.m * tile.n <= kSmallTile && !has_company ? 6 : 3;
  const bool is_shallow = problem.steps <= 2 * std::int64_t{tile.teams};
  return std::min(!tile.copies_async || is_shallow ? 2 : wanted, target.shared_bytes / tile.stage_bytes());
}

bool suits(const TiledShape& tile, const TiledProblem& problem) {
  constexpr int kMostHeldChunks = 12;  // In registers, beside the sums.
  if (tile.stages < 2 || (!tile.copies_async && tile.chunks_of_thread() > kMostHeldChunks)) return false;
  return tile.teams <= std::max<std::int64_t>(problem.steps, 1) &&
         (problem.part_columns == 0 || tile.warp_columns() % problem.part_columns == 0);
}

}  // namespace

std::vector<TiledShape> tiled_shapes(const TiledProblem& problem, const Target& target) {
  std::vector<TiledShape> tiles;
  for (TiledShape tile : problem.on_tensor_cores ? std::span<const TiledShape>(kTensorTiles) : kPlainTiles) {
    tile.copies_async = target.has_async_copy;
    tile.stages = stages_for(tile, problem, target);
    if (suits(tile, problem)) tiles.push_back(tile);
  }
  std::ranges::stable_sort(tiles, {},
                           [&](const TiledShape& tile) { return estimate_cycles(tile, problem, target); });
  return tiles;
}

std::string label_of(const TiledShape& tile, bool on_tensor_cores) {
  return fmt::format("{} {}x{}, {}x{} warps, {} stages{}", on_tensor_cores ? "mma" : "fma", tile.m, tile.n,
                     tile.warps_down, tile.warps_across, tile.stages,
                     tile.teams > 1 ? fmt::format(", {} teams", tile.teams) : "");
}

std::string tile_expression(const TiledShape& tile) {
  return fmt::format("TiledShape{{{}, {}}}",
                     join(std::array{tile.m, tile.n, tile.warps_down, tile.warps_across, tile.teams,
                                     tile.stages, tile.run_length}),
                     tile.copies_async);
}

}  // namespace ingot::cuda
