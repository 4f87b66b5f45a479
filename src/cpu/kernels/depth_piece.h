// A product that must prepare its operands takes its depth in pieces that fit on the stack.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/math.h"
#include "cpu/kernels/product.h"

namespace ingot::cpu {

// Some consecutive words, counted through all the taps.
struct DepthPiece {
  DepthPiece(const Product& product, std::int64_t first, std::int64_t most_words)
      : words(std::min(most_words, product.taps * product.depth - first)),
        first_tap(first / product.depth),
        first_word(first % product.depth),
        accumulates(product.accumulates || first > 0),
        is_last(first + words == product.taps * product.depth),
        weights{product.right.data + first * kPanelWidth, product.right.stride},
        upcoming(is_last ? product.upcoming : Panels{weights.data + words * kPanelWidth, weights.stride}),
        upcoming_panels(is_last ? product.upcoming_panels : ceil_div(product.columns, kPanelWidth)) {}

  std::int64_t words;
  std::int64_t first_tap;
  std::int64_t first_word;  // In that tap.
  bool accumulates;
  bool is_last;
  Panels weights;
  Panels upcoming;
  std::int64_t upcoming_panels;
};

inline const float* row_of(const Product& product, std::int64_t tap, std::int64_t row) {
  const LeftRows& left = product.left;
  return (left.table != nullptr ? left.table[tap * product.rows + row] : left.data + row * left.stride) +
         left.offset;
}

// Goes through the words that one left-hand row has in a piece, a tap at a time.
class RowRun {
 public:
  RowRun(const Product& product, const DepthPiece& piece, std::int64_t row)
      : product_(product), row_(row), words_(piece.words), tap_(piece.first_tap), first_(piece.first_word) {}

  explicit operator bool() const { return start_ < words_; }
  const float* data() const { return row_of(product_, tap_, row_) + first_; }
  std::int64_t size() const { return std::min(product_.depth - first_, words_ - start_); }
  std::int64_t start() const { return start_; }  // In the piece.

  void next() {
    start_ += size();
    ++tap_;
    first_ = 0;
  }

 private:
  const Product& product_;
  std::int64_t row_;
  std::int64_t words_;
  std::int64_t tap_;
  std::int64_t first_;
  std::int64_t start_ = 0;
};

}  // namespace ingot::cpu
