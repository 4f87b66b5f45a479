// How a product is cut up for the caches and the threads. A task is one block of rows by one strip of
// columns.
#pragma once

#include "cpu/kernels/product.h"
#include "cpu/run/interpreter.h"
#include "cpu/run/split.h"

namespace ingot::cpu {

// Rows are cut at multiples of the widest tile's height.
constexpr std::int64_t kRowUnit = 6;

inline std::int64_t panels_in(std::int64_t columns) { return ceil_div(columns, kPanelWidth); }

inline Split strips_of(std::int64_t columns) { return Split::at_most(columns, kStripWidth, kPanelWidth); }

// The panels from `column` on.
inline Panels panels_at(Panels panels, std::int64_t column) {
  return {panels.data + column / kPanelWidth * panels.stride, panels.stride};
}

struct ProductShape {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;              // In words, of all taps.
  std::int64_t row_words = depth;  // What a row of the left-hand matrix takes of the cache.
  std::int64_t count = 1;          // Of such products in the step.
  DType operands = DType::f32;
};

// The tasks of one product go block by block, and within each strip by strip.
struct Grid {
  Split blocks;
  Split strips;

  std::int64_t tasks() const { return blocks.parts() * strips.parts(); }
  Range block_of(std::int64_t task) const { return blocks[task / strips.parts()]; }
  Range strip_of(std::int64_t task) const { return strips[task % strips.parts()]; }
  TileSize largest() const { return {blocks.longest(), strips.longest()}; }
};

Grid grid_for(const ProductShape& shape, int threads);

// Whether a block's left-hand rows stay in the cache from one strip to the next.
bool keeps_block_cached(const ProductShape& shape, const Grid& grid);
// Where they do not, a task takes several strips, which share each slice of the rows.
Grid with_joined_strips(const ProductShape& shape, Grid grid, int threads);

// The same as multiply(), but for any count of columns, and a deep product is taken in slices whose weights
// stay in the cache.
void multiply_in_slices(const Product& product);

// Copies a matrix of any layout into panels. What lies beyond its last column is left as it is.
void pack_panels(const float* matrix, std::int64_t depth_stride, std::int64_t column_stride,
                 std::int64_t depth, std::int64_t columns, Panels panels);

}  // namespace ingot::cpu
