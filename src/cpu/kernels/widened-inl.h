// A product of narrow elements on a processor that cannot multiply them. Piece by piece, each word of both
// matrices becomes two words of wider elements, which it can.
#if defined(INGOT_WIDENED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_WIDENED_INL_H
#undef INGOT_WIDENED_INL_H
#else
#define INGOT_WIDENED_INL_H
#endif

#include "cpu/kernels/depth_piece.h"
#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

struct Halves {
  Vector first;
  Vector second;
};

// The words in depth that are widened at a time, and those of all the rows. They fit on the stack.
constexpr std::int64_t kWidenedDepth = 64;
constexpr std::int64_t kWidenedWords = 24 * kWidenedDepth;

// Stores whole vectors, so it may write up to two beyond.
template <class Widening>
HWY_INLINE void widen_left(const float* words, std::int64_t count, float* to) {
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const Halves halves = Widening::left(load_up_to(words + i, count - i));
    hn::StoreInterleaved2(hn::BitCast(Words(), halves.first), hn::BitCast(Words(), halves.second), Words(),
                          reinterpret_cast<std::uint32_t*>(to + 2 * i));
  }
}

template <class Widening>
HWY_INLINE void widen_rows(const Product& product, const DepthPiece& piece, std::int64_t first,
                           std::int64_t rows, float* to) {
  if (product.left.table == nullptr && product.left.stride == piece.words && product.depth == piece.words)
    return widen_left<Widening>(row_of(product, 0, first), rows * piece.words, to);
  for (std::int64_t i = 0; i < rows; ++i, to += 2 * piece.words) {
    for (RowRun run(product, piece, first + i); run; run.next())
      widen_left<Widening>(run.data(), run.size(), to + 2 * run.start());
  }
}

template <class Widening>
HWY_INLINE void widen_panel(const float* panel, std::int64_t words, float* to) {
  for (std::int64_t k = 0; k < words; ++k, panel += kPanelWidth, to += 2 * kPanelWidth) {
    for (std::int64_t column = 0; column < kPanelWidth; column += kLanes) {
      const Halves halves = Widening::right(load(panel + column));
      store(halves.first, to + column);
      store(halves.second, to + kPanelWidth + column);
    }
  }
}

// Adds the part of the product that comes from a piece.
template <class Widening>
HWY_NOINLINE void multiply_widened_piece(const Product& product, const DepthPiece& given) {
  HWY_ALIGN float right[2 * kWidenedDepth * kPreparedStripWidth];
  HWY_ALIGN float left[2 * (kWidenedWords + kLanes)];
  const DepthPiece piece = given;
  const std::int64_t words = piece.words;
  const std::int64_t panel_size = 2 * words * kPanelWidth;
  for (std::int64_t panel = 0; panel < ceil_div(product.columns, kPanelWidth); ++panel)
    widen_panel<Widening>(piece.weights.data + panel * piece.weights.stride, words,
                          right + panel * panel_size);

  constexpr std::int64_t kRowsOfTiles = 24;
  const std::int64_t most_rows = kWidenedWords / words / kRowsOfTiles * kRowsOfTiles;
  const Destination destination = piece.is_last ? product.destination : product.destination.unfinished();
  for (std::int64_t row = 0; row < product.rows; row += most_rows) {
    const std::int64_t rows = std::min(most_rows, product.rows - row);
    widen_rows<Widening>(product, piece, row, rows, left);
    Widening::multiply({.rows = rows,
                        .columns = product.columns,
                        .depth = 2 * words,
                        .left = {.data = left, .stride = 2 * words, .is_cached = true},
                        .right = {right, panel_size},
                        .destination = destination.at(row, 0),
                        .accumulates = piece.accumulates,
                        .upcoming = piece.upcoming,
                        .upcoming_panels = row == 0 ? piece.upcoming_panels : 0});
  }
}

template <class Widening>
HWY_INLINE void multiply_widened(const Product& product) {
  if (product.depth == 0) return Widening::multiply(product);
  for (std::int64_t first = 0; first < product.taps * product.depth; first += kWidenedDepth)
    multiply_widened_piece<Widening>(product, DepthPiece(product, first, kWidenedDepth));
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
