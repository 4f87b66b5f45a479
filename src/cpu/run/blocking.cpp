#include "cpu/run/blocking.h"

#include "cpu/kernels/copy.h"

namespace ingot::cpu {

using std::int64_t;

Grid grid_for(const ProductShape& shape, int threads) {
  // Half of a second-level cache. But each block reads all the weights, so it is never very short.
  constexpr int64_t kCachedWords = 128 << 10;
  int64_t longest = std::clamp<int64_t>(kCachedWords / std::max<int64_t>(shape.row_words, 1), 144, 264);
  // The sums of a shallow product should still be in the first-level cache when its epilogue reads them.
  if (shape.depth <= 128) longest = 96;
  const Split strips = strips_of(shape.columns);
  return {Split::balanced(shape.rows, 3 * kRowUnit, longest, kRowUnit, shape.count * strips.parts(), threads),
          strips};
}

void multiply_in_slices(const Product& product) {
  constexpr int64_t kSliceDepth = 384;
  const int64_t total_depth = product.taps * product.depth;
  if (total_depth <= kSliceDepth) return multiply(product);

  // A slice is some whole taps, or a part of one.
  const Split taps = Split::at_most(product.taps, std::max<int64_t>(1, kSliceDepth / product.depth));
  const Split depths = Split::at_most(product.depth, kSliceDepth, kPanelWidth);
  const Destination& to = product.destination;
  Product slice = product;
  for (int64_t i = 0; i < taps.parts(); ++i) {
    for (int64_t j = 0; j < depths.parts(); ++j) {
      slice.taps = taps[i].size;
      slice.depth = depths[j].size;
      if (product.left.table != nullptr) slice.left.table = product.left.table + taps[i].first * product.rows;
      slice.left.offset = product.left.offset + depths[j].first;

      const float* next_weights = slice.right.data + slice.taps * slice.depth * kPanelWidth;
      const bool is_last = i == taps.parts() - 1 && j == depths.parts() - 1;
      slice.destination = is_last ? to : to.unfinished();
      slice.upcoming = is_last ? product.upcoming : Panels{next_weights, product.right.stride};
      slice.upcoming_panels = is_last ? product.upcoming_panels : panels_in(product.columns);
      multiply(slice);

      slice.right.data = next_weights;
      slice.accumulates = true;
    }
  }
}

void pack_panels(const float* matrix, int64_t depth_stride, int64_t column_stride, int64_t depth,
                 int64_t columns, Panels panels) {
  for (int64_t column = 0; column < columns; column += kPanelWidth) {
    copy_tile(tile_of(matrix + column * column_stride, depth_stride, column_stride),
              tile_of(panels_at(panels, column).data, kPanelWidth), depth,
              std::min(kPanelWidth, columns - column), sizeof(float));
  }
}

}  // namespace ingot::cpu
