// Products on any GPU: mma.sync for codes, 16-bit floats and TF32, and otherwise plain multiply-adds.
#include <algorithm>

#include "base/math.h"
#include "cuda/families/product.h"

namespace ingot::cuda {
namespace {

struct Tile {
  int m = 0;
  int n = 0;
  int warps_down = 0;  // Zero for plain multiply-adds.
  int warps_across = 0;
  int stages = 0;

  int threads() const { return warps_down > 0 ? 32 * warps_down * warps_across : 256; }
  int shared_bytes() const { return stages * (m + n) * 128; }
};

constexpr Tile kTensorTiles[] = {{128, 128, 2, 4}, {128, 64, 2, 2}, {64, 128, 2, 2}, {256, 64, 4, 2},
                                 {64, 64, 2, 2},   {128, 32, 4, 1}, {64, 32, 2, 2},  {32, 64, 2, 2},
                                 {32, 32, 2, 2},   {128, 16, 4, 1}};
constexpr Tile kPlainTiles[] = {{128, 128}, {128, 64}, {64, 128}, {64, 64},
                                {128, 32},  {64, 32},  {32, 64},  {32, 32}};

std::string label_of(const Tile& tile) {
  return fmt::format("{} {}x{}, {} stages", tile.warps_down > 0 ? "mma" : "fma", tile.m, tile.n, tile.stages);
}

// In arbitrary units: a step costs its latency, its products and its loads.
double estimate(const Tile& tile, std::int64_t rows, std::int64_t columns, std::int64_t batches,
                const Target& target) {
  const std::int64_t blocks = batches * ceil_div(rows, tile.m) * ceil_div(columns, tile.n);
  const double step = tile.m * tile.n * (tile.warps_down > 0 ? 1 : 4) + 48.0 * (tile.m + tile.n);
  return static_cast<double>(ceil_div(blocks, target.processors)) * step;
}

Kernel make_kernel(const Emitter& emitter, const Product& product, const Tile& tile) {
  KernelBuilder kernel(emitter.target, "tiled_gemm.cuh");
  const Epilogue& epilogue = product.epilogue;
  kernel.constant("bool", "kConvolution", product.is_convolution);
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
  epilogue.define(kernel, emitter.block, tile.warps_down > 0 ? 2 : 1);

  const std::string sums =
      tile.warps_down > 0 ? fmt::format("TensorSums<{}, {}, {}, {}, {}, Args::kQuads>", tile.m, tile.n,
                                        tile.warps_down, tile.warps_across, kernel.type(product.type))
                          : fmt::format("PlainSums<{}, {}, {}>", tile.m, tile.n, kernel.type(product.type));
  const Dim blocks = product.outer.count * product.inner.count * ceil_div(product.rows, tile.m) *
                     ceil_div(product.columns, tile.n);
  if (tile.warps_down > 0) kernel.use_tensor_cores(product.type);
  return kernel.finish(label_of(tile),
                       fmt::format("TiledGemm<{}, {}, {}, {}, {}, Args, Epilogue>::run", tile.m, tile.n,
                                   tile.stages, sums, product.unit()),
                       {blocks, tile.threads(), tile.shared_bytes()});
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
        const std::int64_t rows = product.is_convolution ? all_rows : ceil_div(all_rows, batches);
        const std::int64_t columns = std::max<std::int64_t>(size_at(product.columns), 1);
        const std::int64_t steps =
            ceil_div(size_at(product.depth) * static_cast<std::int64_t>(size_of(product.unit())), 128);

        std::vector<Tile> tiles;
        for (Tile tile : on_tensor_cores ? std::span<const Tile>(kTensorTiles) : kPlainTiles) {
          // A small tile is chosen for want of parallel work, and then only a deep pipeline hides its loads.
          const int wanted = !target.has_async_copy() || steps <= 2 ? 2 : tile.m * tile.n <= 64 * 32 ? 6 : 3;
          tile.stages = std::min(wanted, target.shared_bytes / ((tile.m + tile.n) * 128));
          if (tile.stages >= 2) tiles.push_back(tile);
        }
        std::stable_sort(tiles.begin(), tiles.end(), [&](const Tile& a, const Tile& b) {
          return estimate(a, rows, columns, batches, target) < estimate(b, rows, columns, batches, target);
        });
        Options options;
        for (const Tile& tile : tiles)
          options.push_back({label_of(tile), [&, tile] { return make_kernel(emitter, product, tile); }});
        options.resize(std::min<size_t>(options.size(), (emitter.most_candidates + 2) / 3));
        return options;
      });
}

}  // namespace ingot::cuda
