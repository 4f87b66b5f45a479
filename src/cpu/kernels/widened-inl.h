// A product of narrow elements on a processor that cannot multiply them. Piece by piece, each word of both
// matrices becomes two words of wider elements, which it can.
#if defined(INGOT_WIDENED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_WIDENED_INL_H
#undef INGOT_WIDENED_INL_H
#else
#define INGOT_WIDENED_INL_H
#endif

#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

struct Halves {
  Vector first;
  Vector second;
};

// The words in depth that are widened at a time, and the rows. They fit on the stack.
constexpr std::int64_t kWidenedDepth = 64;
constexpr std::int64_t kWidenedRows = 24;

// All the first halves go before the second.
template <Halves (*Widen)(Vector)>
HWY_INLINE void widen_words(const float* words, std::int64_t count, float* to) {
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const Halves halves = Widen(load_up_to(words + i, count - i));
    store_up_to(halves.first, to + i, count - i);
    store_up_to(halves.second, to + count + i, count - i);
  }
}

// Adds the part of the product that comes from some words of one tap.
template <class Widening>
HWY_NOINLINE void multiply_widened_piece(const Product& product, std::int64_t tap, std::int64_t first,
                                         std::int64_t words) {
  HWY_ALIGN float right[2 * kWidenedDepth * kStripWidth];
  HWY_ALIGN float left[2 * kWidenedDepth * kWidenedRows];
  const std::int64_t panel_size = 2 * words * kPanelWidth;
  const std::int64_t panels = ceil_div(product.columns, kPanelWidth);
  const float* weights = product.right.data + (tap * product.depth + first) * kPanelWidth;
  for (std::int64_t panel = 0; panel < panels; ++panel) {
    widen_words<Widening::right>(weights + panel * product.right.stride, words * kPanelWidth,
                                 right + panel * panel_size);
  }

  const bool is_last = tap == product.taps - 1 && first + words == product.depth;
  const Destination destination = is_last ? product.destination : product.destination.unfinished();
  for (std::int64_t row = 0; row < product.rows; row += kWidenedRows) {
    const std::int64_t rows = std::min(kWidenedRows, product.rows - row);
    for (std::int64_t i = 0; i < rows; ++i) {
      const float* source[1];
      find_rows(source, product, tap, row + i);
      widen_words<Widening::left>(source[0] + first, words, left + i * 2 * words);
    }
    Widening::multiply(
        {.rows = rows,
         .columns = product.columns,
         .depth = 2 * words,
         .left = {.data = left, .stride = 2 * words},
         .right = {right, panel_size},
         .destination = destination.at(row, 0),
         .accumulates = product.accumulates || tap > 0 || first > 0,
         .upcoming = is_last ? product.upcoming : Panels{weights + words * kPanelWidth, product.right.stride},
         .upcoming_panels = row > 0   ? 0
                            : is_last ? product.upcoming_panels
                                      : panels});
  }
}

template <class Widening>
HWY_INLINE void multiply_widened(const Product& product) {
  if (product.depth == 0) return Widening::multiply(product);
  for (std::int64_t tap = 0; tap < product.taps; ++tap) {
    for (std::int64_t first = 0; first < product.depth; first += kWidenedDepth) {
      multiply_widened_piece<Widening>(product, tap, first, std::min(kWidenedDepth, product.depth - first));
    }
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
