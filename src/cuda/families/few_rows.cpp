#include "cuda/families/few_rows.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/math.h"
#include "cuda/families/streamed_product.h"
#include "ir/build.h"
#include "ir/ops/map.h"
#include "ir/ops/quantized.h"

namespace ingot::cuda {
namespace {

// As kernels/few_rows.cuh has them.
constexpr int kRowsOfTile = 8;
constexpr int kColumnsOfTile = 16;
constexpr int kSlabBytes = 128;
constexpr int kUnitDepth = 32;
constexpr int kBytesOfRowValues = 8;
constexpr std::int64_t kDeepestColumn = 1 << 22;  // Offsets within a block's columns are ints.

// Other blocks then fit beside one on an H100's processor, so that
// the next kernels' weights arrive while one runs.
constexpr int kRingBytes = 72 << 10;

struct FewRowsShape {
  int tiles = 1;
  int row_tiles = 1;
  int warps = 8;
  int stages = 1;
  int warp_bytes = 0;
};

bool has_kernel_for(DType input, const Target& target) {
  return target.has_mma() && target.has_async_copy && size_of(input) == 2;
}

bool has_whole_units(std::int64_t depth, std::int64_t block) {
  return depth > 0 && depth <= kDeepestColumn && depth % kUnitDepth == 0 &&
         (block % kUnitDepth == 0 || block >= depth);
}

// The zero point of all weights, if the input's type holds it exactly beside the kernel's offset.
std::optional<double> common_zero(const FewRowsProblem& problem) {
  if (!problem.quantized) return 0;
  const std::optional<double> zero = uniform_value(problem.quantized->zeros);
  return zero && *zero == std::floor(*zero) && *zero >= 0 && *zero < (1 << problem.bits) ? zero
                                                                                         : std::nullopt;
}

FewRowsShape shape_for(const FewRowsProblem& problem, int row_tiles, const Target& target) {
  FewRowsShape shape{.row_tiles = row_tiles};
  // Every block reads all of the input, so wider blocks read less in all; but each processor should have
  // work.
  const bool is_input_costly = row_tiles * kRowsOfTile * 16 > kColumnsOfTile * problem.bits * 2;
  const int most_tiles = row_tiles == 1 ? (problem.bits == 4 ? 2 : 1) : (problem.bits == 16 ? 2 : 4);
  const std::int64_t fewest_blocks = target.processors * 15 / 16 / (is_input_costly && row_tiles > 2 ? 2 : 1);
  while (shape.tiles < most_tiles && problem.columns >= fewest_blocks * kColumnsOfTile * shape.tiles * 2)
    shape.tiles *= 2;
  shape.tiles = std::max(shape.tiles, problem.epilogue.part_columns() / kColumnsOfTile);

  const int columns = kColumnsOfTile * shape.tiles;
  const int stage_bytes = columns * (kSlabBytes + problem.parameter_bytes(kSlabBytes * 8 / problem.bits));
  const auto slabs = static_cast<int>(ceil_div(problem.depth * problem.bits / 8, kSlabBytes));
  // Decoding is work, for which a lone block on a processor needs more warps.
  const bool is_alone = problem.columns <= std::int64_t{columns} * target.processors;
  if (is_alone && problem.quantized && row_tiles == 1 && slabs >= 32) shape.warps = 16;
  while (shape.warps > 2 && (shape.warps / 2 >= slabs || shape.warps * stage_bytes >= target.shared_bytes))
    shape.warps /= 2;

  const int needed = static_cast<int>(ceil_div(slabs, shape.warps));
  const int block_stage = shape.warps * stage_bytes;
  const int least = 2 * block_stage < target.shared_bytes ? 2 : 1;
  shape.stages = std::min(needed, std::max(std::min(kRingBytes, target.shared_bytes) / block_stage, least));
  shape.warp_bytes = std::max(shape.stages * stage_bytes, row_tiles * kRowsOfTile * (columns + 4) * 4);
  return shape;
}

void declare_scales(KernelBuilder& kernel, BlockBuilder& block, const FewRowsProblem& problem) {
  const std::optional<double> zero = common_zero(problem);
  kernel.constant("bool", "kHasZeros", !zero);
  kernel.constant("f32", "kZero", zero.value_or(0));
  if (!problem.quantized) return;
  const BlockScales& given = *problem.quantized;
  kernel.pointer("scales", DType::f32, block.weight(given.scales));
  if (!zero) kernel.pointer("zeros", DType::f32, block.weight(given.zeros));
  kernel.constant("int", "kBlocks", given.scales.dim(1));
  constexpr std::int64_t kBeyondAnyDepth = 1 << 30;
  kernel.constant("int", "kUnitsPerBlock",
                  given.scales.dim(1) == 1 ? kBeyondAnyDepth : given.block / kUnitDepth);
}

Kernel make_few_rows_kernel(const Emitter& emitter, const FewRowsProblem& problem, int row_tiles) {
  const FewRowsShape shape = shape_for(problem, row_tiles, emitter.target);
  KernelBuilder kernel(emitter.target, "few_rows.cuh");
  kernel.constant("int", "kWarpBytes", shape.warp_bytes);
  kernel.pointer("weights", DType::u8, problem.weights);
  kernel.pointer("input", problem.type, problem.input);
  kernel.wide_size("input_pitch", problem.input_pitch);
  // A warp finishes whole parts.
  const int lanes = std::max(problem.epilogue.part_columns() / 32, 1);
  kernel.constant("int", "kLanes", lanes);
  problem.declare(kernel, emitter.block, lanes);

  const int rows = kRowsOfTile * row_tiles;
  const int columns = kColumnsOfTile * shape.tiles;
  // That leaves registers for the blocks of the next kernels.
  const int threads_a_processor = row_tiles * shape.tiles <= 4 ? 512 : 256;
  return kernel.finish(fmt::format("few rows {}x{}, {} stages", rows, columns, shape.stages),
                       fmt::format("FewRows<{}, {}, {}, {}, {}, Args, Epilogue>::run", problem.type,
                                   problem.bits, shape.tiles, row_tiles, shape.stages),
                       {.blocks = ceil_div(problem.rows, rows) * ceil_div(problem.columns, columns),
                        .threads = 32 * shape.warps,
                        .shared_bytes = shape.warps * shape.warp_bytes + rows * kBytesOfRowValues,
                        .blocks_per_processor =
                            static_cast<int>(ceil_div(threads_a_processor, 32 * std::max(shape.warps, 8)))});
}

// Smaller weights are likely to be in L2, and soon unpacked.
bool is_large_to_stream(const FewRowsProblem& problem) {
  constexpr std::int64_t kFewestWeights = 1 << 22;
  return problem.columns * problem.depth >= kFewestWeights;
}

bool streams(const FewRowsProblem& problem, const Target& target) {
  return can_stream(problem, target) && (problem.quantized || is_large_to_stream(problem));
}

}  // namespace

int FewRowsProblem::parameter_bytes(int of_depth) const {
  const int parameters = !quantized ? 0 : common_zero(*this) ? 1 : 2;
  return parameters * of_depth / kUnitDepth * static_cast<int>(sizeof(float));
}

void FewRowsProblem::declare(KernelBuilder& kernel, BlockBuilder& block, int lanes) const {
  kernel.size("rows", rows);
  kernel.constant("int", "kColumns", columns);
  kernel.constant("int", "kDepth", depth);
  declare_scales(kernel, block, *this);
  kernel.constant("bool", "kHasBias", epilogue.has_bias());
  if (epilogue.has_bias()) kernel.pointer("bias", DType::f32, block.weight(epilogue.padded_bias()));
  epilogue.define(kernel, block, lanes);
  kernel.use_tensor_cores(type);
}

std::int64_t most_few_rows(const FewRowsProblem& problem, const Target& target) {
  // Smaller weights take no time to read, and the tuned kernels then start as fast.
  constexpr std::int64_t kFewestWeights = 1 << 18;
  constexpr std::int64_t kShallowest = 256;
  // More rows go to the GEMM families, for which packed weights are unpacked first. Measured on an H100.
  constexpr std::int64_t kMostWideRows = 16;
  constexpr std::int64_t kMostPackedRows = 128;
  constexpr std::int64_t kMostWideRowsStreamed = 64;
  constexpr std::int64_t kMostPackedRowsStreamed = 1024;
  if (!has_kernel_for(problem.type, target)) return 0;
  const bool streams_much = streams(problem, target) && is_large_to_stream(problem);
  if (problem.quantized) {
    if (!has_whole_units(problem.depth, problem.quantized->block)) return 0;
    return streams_much ? kMostPackedRowsStreamed : kMostPackedRows;
  }
  const bool is_large = problem.depth >= kShallowest && problem.depth <= kDeepestColumn &&
                        problem.columns * problem.depth >= kFewestWeights;
  if (!is_large || problem.depth % 8 != 0) return 0;
  return streams_much ? kMostWideRowsStreamed : kMostWideRows;
}

bool can_fuse_packed_rows(const Node& node, const Target& target) {
  const auto* packed = anchor_as<PackedMatMul>(node);
  return packed != nullptr && !node.constant && has_kernel_for(node.inputs[0].dtype(), target) &&
         node.output().dtype() == node.inputs[0].dtype() &&
         has_whole_units(node.inputs[1].dim(1).value(), packed->block);
}

std::vector<Choice> few_rows_choices(const Emitter& emitter, const FewRowsProblem& problem, bool takes_all) {
  const bool may_stream = streams(problem, emitter.target);
  const std::vector<int> limits =
      may_stream ? std::vector{8, 32, 64, 128, 256, 512, 1024} : std::vector{8, 16, 32};
  const std::int64_t most_usual = most_few_rows(problem, emitter.target);
  std::vector<Choice> choices;
  for (const int rows : limits) {
    const bool is_last = rows == limits.back() || rows >= most_usual;
    const Dim guard = !is_last    ? is_at_most(problem.rows, rows)
                      : takes_all ? 1
                                  : is_at_most(problem.rows, most_usual);
    if (guard != 0) {
      const bool is_streamed = may_stream && rows > kRowsOfTile;
      choices.push_back(
          {.guard = guard,
           .candidates = {is_streamed ? make_streamed_kernel(emitter, problem, rows)
                                      : make_few_rows_kernel(emitter, problem, rows / kRowsOfTile)}});
    }
    if (is_last || guard == 1) break;
  }
  return choices;
}

}  // namespace ingot::cuda
