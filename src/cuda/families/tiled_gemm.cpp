// Products on any GPU: mma.sync for codes, 16-bit floats and TF32, and otherwise plain multiply-adds.
#include <algorithm>

#include "base/math.h"
#include "cuda/families/product.h"
#include "cuda/families/tiled_tiles.h"

namespace ingot::cuda {
namespace {

// The most neighbouring results that a thread can store at once. They must lie within a group, and a part.
int tensor_lanes(const Product& product, const TiledShape& tile) {
  const Epilogue& epilogue = product.epilogue;
  if (product.has_quads) return 4;
  if (epilogue.pairs_columns()) return 2;
  for (const int lanes : {8, 4}) {
    const bool fits = lanes * size_of(epilogue.output().operand.dtype) <= kChunkBytes &&
                      tile.warp_columns() % (4 * lanes) == 0 && epilogue.part_columns() % (4 * lanes) == 0;
    if (fits && provably(is_multiple(product.columns, lanes))) return lanes;
  }
  return 2;
}

Kernel make_kernel(const Emitter& emitter, const Product& product, TiledShape tile, bool on_tensor_cores) {
  const int lanes = on_tensor_cores ? tensor_lanes(product, tile) : 1;
  if (on_tensor_cores && !product.has_quads) tile.run_length = lanes;
  KernelBuilder kernel(emitter.target, "tiled_gemm.cuh");
  const Epilogue& epilogue = product.epilogue;
  kernel.include(on_tensor_cores ? "tensor_sums.cuh" : "plain_sums.cuh");
  kernel.constant("bool", "kConvolution", product.is_convolution);
  kernel.constant("bool", "kVolume", product.is_volume());
  kernel.constant("bool", "kWholeChunks",
                  provably(is_multiple(product.channels * static_cast<std::int64_t>(size_of(product.unit())),
                                       kChunkBytes)));
  kernel.constant("int", "kLanes", lanes);
  kernel.pointer("input", product.unit(), product.input);
  kernel.pointer("weights", product.unit(), product.weights);
  product.declare_columns(kernel, emitter.block);
  kernel.size("rows", product.rows);
  kernel.size("columns", product.columns);
  if (product.has_padded_filters) kernel.size("group_columns", product.columns);
  kernel.size("depth", product.depth);
  kernel.size("inner_count", product.inner.count);
  kernel.size("all_rows", epilogue.output().rows);  // Unused, but a run checks that it is an int.
  kernel.wide_size("input_pitch", product.input_pitch);
  kernel.wide_size("weight_pitch", product.weight_pitch);
  kernel.wide_size("input_outer", product.outer.input_stride);
  kernel.wide_size("input_inner", product.inner.input_stride);
  kernel.wide_size("weight_outer", product.outer.weight_stride);
  kernel.wide_size("weight_inner", product.inner.weight_stride);
  if (product.is_convolution) product.declare_window(kernel);
  epilogue.define(kernel, emitter.block, lanes);

  const Dim blocks = product.outer.count * product.inner.count * ceil_div(product.rows, tile.m) *
                     ceil_div(product.columns, tile.n);
  if (on_tensor_cores) kernel.use_tensor_cores(product.type);
  const std::string entry = fmt::format(
      "TiledGemm<{0}, {1}Sums<{0}, {2}, Args, Epilogue>, {3}, Args, Epilogue>::run", tile_expression(tile),
      on_tensor_cores ? "Tensor" : "Plain", kernel.type(product.type), product.unit());
  return kernel.finish(label_of(tile, on_tensor_cores), entry,
                       {blocks, tile.threads(), tile.stages * tile.stage_bytes()});
}

}  // namespace

std::vector<Choice> tiled_choices(const Emitter& emitter, const Product& product) {
  const Target& target = emitter.target;
  const bool on_tensor_cores =
      (size_of(product.type) <= 2 && target.has_mma()) || (emitter.tf32 && target.has_tf32());
  const DType result = product.epilogue.output().operand.dtype;
  return choices_by_size(
      emitter, product.epilogue.output().rows, result, product.signature(),
      [&](std::int64_t all_rows, const SizeAt& size_at) {
        const std::int64_t batches =
            std::max<std::int64_t>(size_at(product.outer.count * product.inner.count), 1);
        const TiledProblem problem{
            .batches = batches,
            .rows = product.is_convolution ? all_rows : ceil_div(all_rows, batches),
            .columns = std::max<std::int64_t>(size_at(product.columns), 1),
            .steps = ceil_div(size_at(product.depth) * static_cast<std::int64_t>(size_of(product.unit())),
                              kStepBytes),
            .on_tensor_cores = on_tensor_cores,
            .part_columns = product.epilogue.part_columns()};
        Options options;
        for (const TiledShape& tile : tiled_shapes(problem, target)) {
          options.push_back({label_of(tile, on_tensor_cores),
                             [&, tile] { return make_kernel(emitter, product, tile, on_tensor_cores); }});
        }
        return options;
      });
}

}  // namespace ingot::cuda
