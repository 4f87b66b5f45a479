#include "cpu/run/blocking.h"

#include "cpu/kernels/amx.h"
#include "cpu/kernels/byte_product.h"
#include "cpu/kernels/copy.h"

namespace ingot::cpu {

using std::int64_t;

namespace {

int64_t longest_block(const ProductShape& shape) {
  // The sums of a shallow product should still be in the first-level cache when its epilogue reads them.
  if (shape.depth <= 128) return 96;
  // Half of a second-level cache. But each block reads all the weights, so it is never very short.
  constexpr int64_t kCachedWords = 128 << 10;
  return std::clamp<int64_t>(kCachedWords / std::max<int64_t>(shape.row_words, 1), 144, 264);
}

struct Unit {
  int64_t rows;  // Blocks are cut at multiples of this.
  int64_t fewest_rows;
  // The time of one multiplication of vectors, by the panels in a strip. A narrow one loads more for each.
  std::array<double, kStripWidth / kPanelWidth> times;
};

constexpr Unit kVectorUnit{kRowUnit, 3 * kRowUnit, {1.25, 1.08, 1.02, 1}};
constexpr Unit kMatrixUnit{kAmxSide, kAmxSide, {1.2, 0.6, 0.5, 0.4}};

bool prepares_rows(DType operands) { return operands == DType::u8 && !has_byte_instruction(); }

int64_t strip_width(DType operands) { return prepares_rows(operands) ? kPreparedStripWidth : kStripWidth; }

// Of the busiest thread.
double time_for(const ProductShape& shape, const Grid& grid, const Unit& unit, int threads) {
  // What a cache line costs that comes from another core or from memory, and is only partly fetched ahead.
  constexpr double kLine = 16;
  const int64_t tasks = ceil_div(grid.tasks() * shape.count, threads);
  const int64_t rows = grid.blocks.longest();
  const int64_t panels = panels_in(grid.strips.longest());
  const int64_t weight_lines = std::min(tasks, grid.strips.parts() * shape.count) * panels * shape.depth;
  const int64_t left_lines = ceil_div(tasks, grid.strips.parts()) * rows * panels_in(shape.row_words);
  constexpr double kPanelsOfPreparing = 1;
  const double by_row =
      static_cast<double>(panels) * unit.times[std::min(panels, std::ssize(unit.times)) - 1] +
      (prepares_rows(shape.operands) ? kPanelsOfPreparing : 0);
  return static_cast<double>(tasks * rows * shape.depth) * by_row +
         static_cast<double>(weight_lines + left_lines) * kLine;
}

void multiply_strips(const Product& product) {
  const int64_t width = strip_width(product.operands);
  Product strip = product;
  for (int64_t column = 0; column < product.columns; column += width) {
    const int64_t columns_after = product.columns - column - width;
    strip.columns = std::min(width, product.columns - column);
    strip.right = panels_at(product.right, column);
    strip.destination = product.destination.at(0, column);
    strip.upcoming = columns_after > 0 ? panels_at(product.right, column + width) : product.upcoming;
    strip.upcoming_panels =
        std::min(columns_after > 0 ? panels_in(columns_after) : product.upcoming_panels, panels_in(width));
    multiply(strip);
    strip.left.is_cached = true;
  }
}

}  // namespace

Grid grid_for(const ProductShape& shape, int threads) {
  const int64_t longest = longest_block(shape);
  const Unit& unit = shape.operands != DType::f32 && has_amx() ? kMatrixUnit : kVectorUnit;
  const auto with_strips = [&](const Split& strips) {
    const int64_t tasks_per_block = shape.count * strips.parts();
    return Grid{Split::balanced(shape.rows, unit.fewest_rows, longest, unit.rows, tasks_per_block, threads),
                strips};
  };
  Grid best = with_strips(Split::at_most(shape.columns, strip_width(shape.operands), kPanelWidth));
  const bool has_plenty = best.tasks() * shape.count >= int64_t{8} * threads;
  if (threads == 1 || has_plenty || shape.columns <= kPanelWidth) return best;

  // Threads that share a strip each fetch all its weights. So narrower strips may be better than short
  // blocks.
  double least = time_for(shape, best, unit, threads);
  for (int64_t width = best.strips.longest() - 1; width >= kPanelWidth; width -= kPanelWidth) {
    const Grid grid =
        with_strips(Split::at_most(shape.columns, width / kPanelWidth * kPanelWidth, kPanelWidth));
    const double time = time_for(shape, grid, unit, threads);
    if (time < least) best = grid;
    least = std::min(least, time);
  }
  return best;
}

bool keeps_block_cached(const ProductShape& shape, const Grid& grid) {
  return 2 * grid.blocks.longest() * shape.row_words <= cache_words();
}

Grid with_joined_strips(const ProductShape& shape, Grid grid, int threads) {
  constexpr int64_t kMostJoined = 8;
  if (shape.operands != DType::f32 || keeps_block_cached(shape, grid)) return grid;
  for (int64_t joined = kMostJoined; joined > 1; --joined) {
    const Grid wide{grid.blocks, Split::at_most(shape.columns, joined * kStripWidth, kStripWidth)};
    const int64_t tasks = wide.tasks() * shape.count;
    const bool is_even = tasks % threads == 0 && shape.columns % wide.strips.longest() == 0;
    if (threads == 1 || tasks >= int64_t{16} * threads || (is_even && tasks >= int64_t{2} * threads))
      return wide;
  }
  return grid;
}

void multiply_in_slices(const Product& product) {
  if (product.taps * product.depth <= kSliceDepth && product.columns <= kStripWidth) return multiply(product);

  // A slice is some whole taps, or a part of one.
  const int64_t deepest = slice_depth(product.operands);
  const Split taps = Split::at_most(product.taps, std::max<int64_t>(1, deepest / product.depth));
  const Split depths = Split::at_most(product.depth, deepest, kPanelWidth);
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
      multiply_strips(slice);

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
