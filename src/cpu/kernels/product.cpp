#include "cpu/kernels/product.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// The sums of a tile stay in registers for its whole depth.
template <int Rows, int Vectors>
HWY_NOINLINE void multiply_tiles(const Product& product, TileRun run, Prefetcher& prefetcher) {
  const float* right =
      product.right.data + run.column / kPanelWidth * product.right.stride + run.column % kPanelWidth;
  const int64_t panel_stride = product.right.stride;
  const int64_t depth = product.depth;
  const int64_t next_tile = Rows * product.left.stride;

  for (int64_t row = run.row; row < run.row + run.tiles * Rows; row += Rows) {
    if (product.destination.residual != nullptr)
      prefetch_tile<Rows, Vectors>(
          product.destination.residual + row * product.destination.residual_stride + run.column,
          product.destination.residual_stride);
    Vector sums[Rows][Vectors];
    start_sums(sums, product, row, run.column);
    auto [upcoming, upcoming_step] = prefetcher.next_tile();

    const float* weights = right;
    for (int64_t tap = 0; tap < product.taps; ++tap) {
      const float* left[Rows];
      find_rows(left, product, tap, row);
      for (int64_t k = 0; k < depth;) {
        for (int r = 0; r < Rows; ++r) prefetch_far(left[r] + k + next_tile);
        const int64_t line_end = std::min(depth, k + kPanelWidth);
        INGOT_UNROLL_DEPTH
        for (; k < line_end; ++k, weights += kPanelWidth, upcoming += upcoming_step) {
          prefetch_far(upcoming);
          Vector columns[Vectors];
          for (int v = 0; v < Vectors; ++v) {
            columns[v] = load(weights + v * kLanes / kPanelWidth * panel_stride + v * kLanes % kPanelWidth);
          }
          for (int r = 0; r < Rows; ++r) {
            const Vector element = splat(left[r][k]);
            for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(element, columns[v], sums[r][v]);
          }
        }
      }
    }
    finish_sums(sums, product, row, run.column);
  }
}

template <int Rows, int Vectors>
struct FloatTiles {
  static constexpr TileKernel kKernel = multiply_tiles<Rows, Vectors>;
};

void multiply_strip(const Product& product) { cover_with_tiles<FloatTiles>(product); }

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

HWY_EXPORT(multiply_strip);
void multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_strip)(product); }

}  // namespace ingot::cpu
#endif
