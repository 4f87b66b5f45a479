#include "cuda/families/streamed_product.h"

#include <algorithm>
#include <bit>

#include "base/math.h"
#include "cuda/families/hopper_tiles.h"

namespace ingot::cuda {
namespace {

// As kernels/streamed_product.cuh has them.
constexpr int kColumnsOfGroup = 64;
constexpr int kInputPanelDepth = 64;
constexpr int kWidestPanelBytes = 128;
constexpr int kTallestTile = 128;  // More rows would leave no registers to decode in.

struct StreamedShape {
  int rows = 0;
  int groups = 0;
  int split = 0;
  int stage_depth = 0;
  int stage_bytes = 0;
  int stages = 0;
  int ring_at = 0;

  bool is_tall() const { return rows == kTallestTile; }
  int columns() const { return kColumnsOfGroup * groups; }
  int shared_bytes() const { return ring_at + std::max(stages * stage_bytes, rows * (columns() + 4) * 4); }
};

// The sizes were measured on an H100, in a chain of layers whose weights come from memory.
int ring_bytes(bool is_narrow, std::int64_t tiles, const Target& target) {
  constexpr int kThreeBlocks = 72 << 10;
  constexpr int kTwoBlocks = 100 << 10;
  // With a tile for each processor, none must take two. A block of the next kernel still fits.
  constexpr int kLoneBlock = 126 << 10;
  return is_narrow ? kThreeBlocks : tiles <= target.processors ? kLoneBlock : kTwoBlocks;
}

StreamedShape streamed_shape(const FewRowsProblem& problem, int rows, const Target& target) {
  constexpr int kLargestCluster = 8;
  constexpr int kDeepestRing = 16;
  constexpr int kBarrierRoom = 256;
  constexpr int kRowValueBytes = 8;
  StreamedShape shape{.rows = std::min(rows, kTallestTile)};
  const bool is_narrow =
      !shape.is_tall() && problem.columns <= std::int64_t{kColumnsOfGroup} * target.processors;
  shape.groups = is_narrow ? 1 : 2;
  shape.stage_depth = problem.quantized ? 2 * kInputPanelDepth : kInputPanelDepth;

  // Each processor should have two groups, and each block two steps.
  const std::int64_t steps = ceil_div(problem.depth, shape.stage_depth);
  const std::int64_t tiles = ceil_div(rows, shape.rows) * ceil_div(problem.columns, shape.columns());
  const std::int64_t split = std::min(2 * std::int64_t{target.processors} / shape.groups / tiles, steps / 2);
  shape.split = static_cast<int>(
      std::bit_floor(static_cast<unsigned>(std::clamp<std::int64_t>(split, 1, kLargestCluster))));

  const int column_bytes = shape.stage_depth * problem.bits / 8 + problem.parameter_bytes(shape.stage_depth);
  shape.stage_bytes = static_cast<int>(
      round_up(2 * shape.rows * shape.stage_depth + shape.columns() * column_bytes, kSwizzlePeriod));
  shape.ring_at = static_cast<int>(
      round_up(kBarrierRoom + kRowValueBytes * ceil_div(shape.rows, shape.split), kSwizzlePeriod));
  const int room =
      shape.is_tall() ? target.shared_bytes - shape.ring_at : ring_bytes(is_narrow, tiles, target);
  shape.stages = static_cast<int>(std::min<std::int64_t>(
      std::clamp(room / shape.stage_bytes, 2, kDeepestRing), ceil_div(steps, shape.split)));
  return shape;
}

}  // namespace

// TMA has no stride of zero.
bool can_stream(const FewRowsProblem& problem, const Target& target) {
  return target.has_wgmma && provably(is_less(0, problem.input_pitch));
}

Kernel make_streamed_kernel(const Emitter& emitter, const FewRowsProblem& problem, int rows) {
  constexpr int kLanes = 4;
  const StreamedShape shape = streamed_shape(problem, rows, emitter.target);
  KernelBuilder kernel(emitter.target, "streamed_product.cuh");
  // A map's elements are pairs of bytes.
  const std::int64_t pairs = problem.depth * problem.bits / 16;
  const int panel_bytes = std::min(shape.stage_depth * problem.bits / 8, kWidestPanelBytes);
  kernel.map("weight_map",
             {problem.weights, {pairs, problem.columns}, {pairs}, {panel_bytes / 2, shape.columns()}});
  kernel.map(
      "input_map",
      {problem.input, {problem.depth, problem.rows}, {problem.input_pitch}, {kInputPanelDepth, shape.rows}});
  kernel.constant("int", "kStageDepth", shape.stage_depth);
  kernel.constant("int", "kStageBytes", shape.stage_bytes);
  kernel.constant("int", "kRingAt", shape.ring_at);
  kernel.constant("bool", "kReadsWeightsOnce", rows == shape.rows);
  problem.declare(kernel, emitter.block, kLanes);
  return kernel.finish(
      fmt::format("streamed {}x{}, {} stages{}", shape.rows, shape.columns(), shape.stages,
                  shape.split > 1 ? fmt::format(", split {}", shape.split) : ""),
      fmt::format("StreamedProduct<{}, {}, {}, {}, {}, {}, Args, Epilogue>::run", problem.type, problem.bits,
                  shape.rows, shape.groups, shape.split, shape.stages),
      {.blocks =
           ceil_div(problem.rows, shape.rows) * ceil_div(problem.columns, shape.columns()) * shape.split,
       .threads = 128 * shape.groups + 32,
       .shared_bytes = shape.shared_bytes(),
       .cluster = shape.split,
       .blocks_per_processor = shape.is_tall() ? 1 : 2});
}

}  // namespace ingot::cuda
