// A product as register tiles, for any arithmetic on 32-bit words.
#if defined(INGOT_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_TILE_INL_H
#undef INGOT_TILE_INL_H
#else
#define INGOT_TILE_INL_H
#endif

#include <algorithm>
#include <array>
#include <utility>

#include "base/math.h"
#include "cpu/kernels/product.h"
#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

constexpr int kMostVectors = kRegisters == 32 ? 4 : 2;
constexpr int kMostRows = 8;  // Each needs an address register.

constexpr std::int64_t kLineBytes = kPanelWidth * sizeof(float);

// An arithmetic may take two words of each matrix at once.
template <class Arithmetic>
concept TakesTwoWords = Arithmetic::kTakesTwoWords;

// Beside its sums, a tile needs a row of the right-hand matrix and one element of the left; or two of each,
// and their products.
template <class Arithmetic>
constexpr int rows_for(int vectors) {
  const int others = TakesTwoWords<Arithmetic> ? 2 * (vectors + 2) : vectors + 1;
  return std::min(kMostRows, (kRegisters - others) / vectors);
}

// Tiles of one shape, each below the last.
struct TileRun {
  std::int64_t row;
  std::int64_t column;
  std::int64_t tiles;
};

// Spreads the fetching of the upcoming panels evenly over a product's tiles, some bytes for each step in
// depth, so that weights arrive from memory under the arithmetic and never in a burst.
class Prefetcher {
 public:
  struct Stream {
    const char* address;
    std::int64_t step;
  };

  Prefetcher(const Product& product, std::int64_t tiles)
      : idle_{reinterpret_cast<const char*>(product.right.data), 0},
        panel_(product.upcoming),
        panels_left_(product.upcoming_panels),
        depth_(product.taps * product.depth) {
    if (panels_left_ == 0) return;
    step_ = ceil_div(kLineBytes, std::max<std::int64_t>(1, tiles / panels_left_));
    tiles_per_panel_ = ceil_div(kLineBytes, step_);
  }

  HWY_INLINE Stream next_tile() {
    if (panels_left_ == 0) return idle_;
    const Stream stream{reinterpret_cast<const char*>(panel_.data) + tile_ * step_ * depth_, step_};
    if (++tile_ == tiles_per_panel_) {
      tile_ = 0;
      panel_.data += panel_.stride;
      --panels_left_;
    }
    return stream;
  }

 private:
  Stream idle_;
  Panels panel_;
  std::int64_t panels_left_;
  std::int64_t depth_;
  std::int64_t step_ = 0;
  std::int64_t tiles_per_panel_ = 0;
  std::int64_t tile_ = 0;
};

HWY_INLINE const float* column_of(Panels panels, std::int64_t column) {
  return panels.data + column / kPanelWidth * panels.stride + column % kPanelWidth;
}

// Vector number `v` of a tile's row of weights, from its first.
HWY_INLINE const float* beside(const float* first, int v, std::int64_t panel_stride) {
  return first + v * kLanes / kPanelWidth * panel_stride + v * kLanes % kPanelWidth;
}

template <int Rows, int Vectors>
HWY_INLINE void prefetch_tile(const float* data, std::int64_t row_stride) {
  for (int r = 0; r < Rows; ++r, data += row_stride) {
    for (int column = 0; column < Vectors * kLanes; column += kPanelWidth) prefetch_far(data + column);
  }
}

template <int Rows>
HWY_INLINE void find_rows(const float* (&rows)[Rows], const Product& product, std::int64_t tap,
                          std::int64_t row) {
  const LeftRows& left = product.left;
  if (left.table != nullptr) {
    for (int r = 0; r < Rows; ++r) rows[r] = left.table[tap * product.rows + row + r] + left.offset;
  } else {
    for (int r = 0; r < Rows; ++r) rows[r] = left.data + (row + r) * left.stride + left.offset;
  }
}

// Only a tile's last vector can be cut short by the edge of the matrix.
template <int Vectors>
HWY_INLINE Vector load_in_tile(const float* row, int vector, std::int64_t columns_left) {
  const float* from = row + vector * kLanes;
  return vector < Vectors - 1 ? load(from) : load_up_to(from, columns_left - vector * kLanes);
}

template <int Rows, int Vectors>
HWY_INLINE void start_sums(Vector (&sums)[Rows][Vectors], const Product& product, std::int64_t row,
                           std::int64_t column) {
  const Destination& to = product.destination;
  const std::int64_t left = product.columns - column;
  if (product.accumulates) {
    const float* data = to.data + row * to.row_stride + column;
    for (int r = 0; r < Rows; ++r, data += to.row_stride) {
      for (int v = 0; v < Vectors; ++v) sums[r][v] = load_in_tile<Vectors>(data, v, left);
    }
    return;
  }
  for (int v = 0; v < Vectors; ++v) {
    const Vector bias = to.bias != nullptr ? load_in_tile<Vectors>(to.bias + column, v, left) : zeros();
    for (int r = 0; r < Rows; ++r) sums[r][v] = bias;
  }
}

template <int Rows, int Vectors>
HWY_INLINE void finish_sums(Vector (&sums)[Rows][Vectors], const Product& product, std::int64_t row,
                            std::int64_t column) {
  const Destination to = product.destination;
  const std::int64_t left = product.columns - column;
  if (to.residual != nullptr) {
    const float* residual = to.residual + row * to.residual_stride + column;
    for (int r = 0; r < Rows; ++r, residual += to.residual_stride) {
      for (int v = 0; v < Vectors; ++v) sums[r][v] += load_in_tile<Vectors>(residual, v, left);
    }
  }
  if (to.clamps()) {
    for (int r = 0; r < Rows; ++r) {
      for (int v = 0; v < Vectors; ++v) sums[r][v] = clamp(sums[r][v], splat(to.low), splat(to.high));
    }
  }
  constexpr int kLast = Vectors - 1;
  float* data = to.data + row * to.row_stride + column;
  for (int r = 0; r < Rows; ++r, data += to.row_stride) {
    for (int v = 0; v < kLast; ++v) store(sums[r][v], data + v * kLanes);
    store_up_to(sums[r][kLast], data + kLast * kLanes, left - kLast * kLanes);
  }
}

template <class Arithmetic, int Rows, int Vectors>
HWY_INLINE void add_step(Vector (&sums)[Rows][Vectors], const float* const (&left)[Rows], std::int64_t k,
                         const float* weights, std::int64_t panel_stride) {
  Vector columns[Vectors];
  for (int v = 0; v < Vectors; ++v) columns[v] = load(beside(weights, v, panel_stride));
  for (int r = 0; r < Rows; ++r) {
    const Vector element = splat(left[r][k]);
    for (int v = 0; v < Vectors; ++v) sums[r][v] = Arithmetic::multiply_add(element, columns[v], sums[r][v]);
  }
}

template <class Arithmetic, int Rows, int Vectors>
HWY_INLINE void add_unrolled_steps(Vector (&sums)[Rows][Vectors], const float* const (&left)[Rows],
                                   std::int64_t k, const float* weights, std::int64_t panel_stride) {
  if constexpr (TakesTwoWords<Arithmetic>) {
    for (int i = 0; i < Arithmetic::kUnroll; i += 2, weights += 2 * kPanelWidth) {
      Vector first[Vectors];
      Vector second[Vectors];
      for (int v = 0; v < Vectors; ++v) first[v] = load(beside(weights, v, panel_stride));
      for (int v = 0; v < Vectors; ++v) second[v] = load(beside(weights + kPanelWidth, v, panel_stride));
      for (int r = 0; r < Rows; ++r) {
        const Vector element = splat(left[r][k + i]);
        const Vector next = splat(left[r][k + i + 1]);
        for (int v = 0; v < Vectors; ++v)
          sums[r][v] = Arithmetic::multiply_add(element, first[v], next, second[v], sums[r][v]);
      }
    }
  } else {
    for (int i = 0; i < Arithmetic::kUnroll; ++i)
      add_step<Arithmetic>(sums, left, k + i, weights + i * kPanelWidth, panel_stride);
  }
}

// The sums of a tile stay in registers for its whole depth.
template <class Arithmetic, int Rows, int Vectors>
HWY_NOINLINE void multiply_tiles(const Product& product, TileRun run, Prefetcher& prefetcher) {
  const float* right = column_of(product.right, run.column);
  const std::int64_t panel_stride = product.right.stride;
  constexpr int kUnroll = Arithmetic::kUnroll;
  const std::int64_t depth = product.depth;
  const std::int64_t next_tile = Rows * product.left.stride;
  const bool fetches_left = run.column == 0 && !product.left.is_cached;

  for (std::int64_t row = run.row; row < run.row + run.tiles * Rows; row += Rows) {
    if (product.destination.residual != nullptr)
      prefetch_tile<Rows, Vectors>(
          product.destination.residual + row * product.destination.residual_stride + run.column,
          product.destination.residual_stride);
    Vector sums[Rows][Vectors];
    start_sums(sums, product, row, run.column);
    auto [upcoming, upcoming_step] = prefetcher.next_tile();
    const char* fetch_end = upcoming;

    const float* weights = right;
    for (std::int64_t tap = 0; tap < product.taps; ++tap) {
      const float* left[Rows];
      find_rows(left, product, tap, row);
      for (std::int64_t k = 0; k < depth;) {
        if (fetches_left) {
          for (int r = 0; r < Rows; ++r) prefetch_far(left[r] + k + next_tile);
        }
        const std::int64_t line_end = std::min(depth, k + kPanelWidth);
        for (fetch_end += (line_end - k) * upcoming_step; upcoming < fetch_end; upcoming += kLineBytes)
          prefetch_far(upcoming);
        for (; k + kUnroll <= line_end; k += kUnroll, weights += kUnroll * kPanelWidth)
          add_unrolled_steps<Arithmetic>(sums, left, k, weights, panel_stride);
        for (; kUnroll > 1 && k < line_end; ++k, weights += kPanelWidth) {
          add_step<Arithmetic>(sums, left, k, weights, panel_stride);
        }
      }
    }
    finish_sums(sums, product, row, run.column);
  }
}

using TileKernel = void (*)(const Product&, TileRun, Prefetcher&);

// By count of vectors, and then of rows. Shapes that do not fit the registers repeat the tallest that does.
template <class Arithmetic, int... Index>
constexpr std::array<TileKernel, sizeof...(Index)> tile_kernels(
    std::integer_sequence<int, Index...> /*all*/) {
  return {
      multiply_tiles<Arithmetic, std::min(Index % kMostRows + 1, rows_for<Arithmetic>(Index / kMostRows + 1)),
                     Index / kMostRows + 1>...};
}

template <class Arithmetic>
HWY_INLINE void cover_with_tiles(const Product& product) {
  static constexpr auto kKernels =
      tile_kernels<Arithmetic>(std::make_integer_sequence<int, kMostVectors * kMostRows>());
  constexpr std::int64_t kTileWidth = std::int64_t{kMostVectors} * kLanes;
  const auto vectors_at = [&](std::int64_t column) {
    return static_cast<int>(ceil_div(std::min(kTileWidth, product.columns - column), kLanes));
  };
  Prefetcher prefetcher(product, ceil_div(product.columns, kTileWidth) *
                                     ceil_div(product.rows, rows_for<Arithmetic>(vectors_at(0))));

  for (std::int64_t column = 0; column < product.columns; column += kTileWidth) {
    const int vectors = vectors_at(column);
    const TileKernel* by_rows = kKernels.data() + std::ptrdiff_t{vectors - 1} * kMostRows;
    // A tile of one or two rows would wait on its own sums, so the rows are shared out evenly.
    const std::int64_t tiles = ceil_div(product.rows, rows_for<Arithmetic>(vectors));
    const std::int64_t height = product.rows / tiles;
    const std::int64_t taller = product.rows % tiles;
    if (taller > 0) by_rows[height](product, {0, column, taller}, prefetcher);
    by_rows[height - 1](product, {taller * (height + 1), column, tiles - taller}, prefetcher);
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
