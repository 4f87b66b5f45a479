// The constants were fitted together to the timings, on an H100, of some 4,000 candidates for 330 problems.
// The model's first choice is on average 5% behind the best.
#include "cuda/families/hopper_cost.h"

#include <algorithm>
#include <cmath>

#include "base/math.h"

namespace ingot::cuda {
namespace {

// What one multiprocessor does in a microsecond.
constexpr double kMultiplyAddRate = 3.17e6;
constexpr double kBytesFromIdleL2 = 167e3;
constexpr double kBytesFromBusyL2 = 86e3;
constexpr double kInstructionRate = 165e3;
constexpr double kSumsExchanged = 8800;  // With the other blocks of its cluster.
// What the whole GPU does in one.
constexpr double kBytesFromMemory = 2.8e6;

// In microseconds.
constexpr double kLaunch = 1.15;
constexpr double kMovingRegisters = 0.25;  // When a heavy block starts.
constexpr double kLoadLatency = 0.66;
constexpr double kNextBlock = 0.13;  // From one block's end to the next one's start.
constexpr double kStartingAnEpilogue = 0.11;
constexpr double kStartingAnExchange = 0.16;
constexpr double kEachExchangingBlock = 0.02;

// Instructions for each element, besides those of the epilogue's program.
constexpr int kStoringFromRegisters = 6;
constexpr int kStoringByTma = 3;

// Factors.
constexpr double kShareNotOverlapped = 0.11;  // Of the shorter of two things that run together.
constexpr double kMulticastRows = 0.8;        // What a row of weights costs if two blocks share it.
constexpr double kPatchRows = 0.25;           // What a row of a patch costs, whose taps share it.
constexpr double kUnstagedTraffic = 1.1;
constexpr double kEpilogueBesideProducts = 1.14;
constexpr double kProductsBesideEpilogue = 1.02;

constexpr int kBytesOfTmaRow = 128;  // A shorter row takes as long.
constexpr int kPixelsOfPatch = 64;
constexpr int kProcessorsOutsideWideClusters = 4;

double real(std::int64_t value) { return static_cast<double>(value); }

double together(double a, double b) { return std::max(a, b) + kShareNotOverlapped * std::min(a, b); }

// The parts of the time. Only `traffic` is for the whole product; the others are for one tile.
struct Work {
  double rounds = 0;  // Tiles for the busiest multiprocessor.
  double steps = 0;
  double elements = 0;
  double products = 0;
  double traffic = 0;
};

double step_time(const HopperTile& tile, double busy_share) {
  // Below 64 columns, a wgmma is bound by reading its first operand from shared memory.
  const int paid_columns = std::max(tile.n, (64 + tile.n) / 2);
  const double multiplying = tile.m * paid_columns * tile.k / kMultiplyAddRate;

  const double weight_rows = tile.n * (tile.share > 1 ? kMulticastRows : 1);
  const double rows =
      (tile.patch_bytes > 0 ? tile.m * kPatchRows : tile.m) + (tile.resident_bytes > 0 ? 0 : weight_rows);
  const double bandwidth = std::lerp(kBytesFromIdleL2, kBytesFromBusyL2, std::min(busy_share, 1.0));
  return together(multiplying, rows * kBytesOfTmaRow / bandwidth);
}

Work work_of(const GemmShape& shape, const HopperTile& tile, const Target& target) {
  const std::int64_t down =
      tile.patch_bytes > 0 ? ceil_div(kPixelsOfPatch * shape.patches, tile.m) : shape.tiles_down(tile.m);
  const std::int64_t blocks = round_up(down, tile.share) * ceil_div(shape.columns, tile.n) * tile.split;
  const int processors = target.processors - (tile.split > 2 ? kProcessorsOutsideWideClusters : 0);
  const std::int64_t columns = std::min<std::int64_t>(tile.n, round_up(shape.columns, 16));
  const std::int64_t row_bytes =
      2 * shape.channels + shape.result_bytes * shape.columns * (shape.has_residual ? 2 : 1);

  Work work{.rounds = real(ceil_div(blocks, processors)),
            .steps = real(ceil_div(shape.steps(tile.k), tile.split)),
            .elements = real(tile.m * columns) / tile.split,
            .traffic = real(shape.rows) * real(row_bytes) / kBytesFromMemory};
  work.products = work.steps * step_time(tile, real(blocks) / target.processors);
  return work;
}

double small_gemm_time(const GemmShape& shape, const GemmConfig& config, const Work& work) {
  const HopperTile& tile = config.tile;
  double finishing = work.elements * (kStoringFromRegisters + shape.epilogue_cost) / kInstructionRate;
  if (tile.split > 1)
    finishing += kStartingAnExchange + kEachExchangingBlock * tile.split + tile.m * tile.n / kSumsExchanged;

  const double refills = (std::ceil(work.steps / config.stages) - 1) * kLoadLatency;
  const double computing = std::max(work.rounds * work.products, refills) + work.rounds * finishing +
                           (work.rounds - 1) * kNextBlock;
  return std::max(computing, kUnstagedTraffic * work.traffic);
}

double persistent_gemm_time(const GemmShape& shape, const GemmConfig& config, const Work& work) {
  const HopperTile& tile = config.tile;
  const bool waits_for_refills = work.steps > config.stages && tile.patch_bytes == 0;
  const double products =
      std::max(work.products, waits_for_refills ? work.steps / config.stages * kLoadLatency : 0);
  const double finishing =
      kStartingAnEpilogue + work.elements * (kStoringByTma + shape.epilogue_cost) / kInstructionRate;

  double computing = work.rounds * (products + finishing);
  // Another team, or another block, multiplies meanwhile.
  if (tile.teams > 1 || !tile.heavy()) {
    const double beside = kEpilogueBesideProducts * finishing;
    const double period = std::max(kProductsBesideEpilogue * products, (products + beside) / 2);
    computing = work.rounds * period + std::min(beside, products);
  }
  return (tile.heavy() ? kMovingRegisters : 0) + together(computing, work.traffic);
}

}  // namespace

double estimate_time(const GemmShape& shape, const GemmConfig& config, const Target& target) {
  const Work work = work_of(shape, config.tile, target);
  return kLaunch + (config.tile.persistent() ? persistent_gemm_time(shape, config, work)
                                             : small_gemm_time(shape, config, work));
}

}  // namespace ingot::cuda
