#include "cpu/kernels/copy.h"

#include <algorithm>
#include <utility>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/copy.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// Between a few planes and their pixels, such as those of RGB. The compiler makes shuffles of these loops.
template <class T, int Rows>
bool weave(const Tile& from, const Tile& to, int64_t rows, int64_t columns) {
  const T* __restrict source = from.row<T>(0);
  T* __restrict target = to.row<T>(0);
  if (rows == Rows && to.row_stride == 1 && to.column_stride == Rows && from.column_stride == 1) {
    const int64_t plane = from.row_stride;
    for (int64_t i = 0; i < columns; ++i) {
      for (int row = 0; row < Rows; ++row) target[i * Rows + row] = source[row * plane + i];
    }
    return true;
  }
  if (from.column_stride != Rows || to.column_stride != 1) return false;
  for (int64_t row = 0; row < rows; ++row, source += from.row_stride, target += to.row_stride) {
    for (int64_t i = 0; i < columns; ++i) target[i] = source[i * Rows];
  }
  return true;
}

#if HWY_TARGET != HWY_SCALAR
// In squares whose rows are 16 bytes. Interleaving the upper half of the rows with the lower, log2(side)
// times over, transposes one. The last squares overlap their neighbours.
template <class T>
bool transpose_in_squares(const Tile& from, const Tile& to, int64_t rows, int64_t columns) {
  constexpr int kSide = 16 / sizeof(T);
  if (to.column_stride != 1 || from.row_stride != 1 || from.column_stride <= 1 ||
      std::min(rows, columns) < kSide)
    return false;
  const hn::FixedTag<T, kSide> tag;
  const int64_t from_step = from.column_stride;
  const int64_t to_step = to.row_stride;
  for (int64_t next_row = 0; next_row < rows; next_row += kSide) {
    const int64_t row = std::min(next_row, rows - kSide);
    for (int64_t next_column = 0; next_column < columns; next_column += kSide) {
      const int64_t column = std::min(next_column, columns - kSide);
      const T* source = from.row<T>(row) + column * from_step;
      T* target = to.row<T>(row) + column;
      hn::Vec<decltype(tag)> square[kSide];
      for (int i = 0; i < kSide; ++i) square[i] = hn::LoadU(tag, source + i * from_step);
#pragma GCC unroll 4
      for (int round = 1; round < kSide; round *= 2) {
        hn::Vec<decltype(tag)> mixed[kSide];
        for (int i = 0; i < kSide / 2; ++i) {
          mixed[2 * i] = hn::InterleaveLower(tag, square[i], square[i + kSide / 2]);
          mixed[2 * i + 1] = hn::InterleaveUpper(tag, square[i], square[i + kSide / 2]);
        }
        for (int i = 0; i < kSide; ++i) square[i] = mixed[i];
      }
      for (int i = 0; i < kSide; ++i) hn::StoreU(square[i], tag, target + i * to_step);
    }
  }
  return true;
}
#endif

template <class T>
void copy_elements(const Tile& from, const Tile& to, int64_t rows, int64_t columns) {
  if (weave<T, 2>(from, to, rows, columns) || weave<T, 3>(from, to, rows, columns) ||
      weave<T, 4>(from, to, rows, columns))
    return;
#if HWY_TARGET != HWY_SCALAR
  if (transpose_in_squares<T>(from, to, rows, columns)) return;
#endif
  const int64_t from_step = from.column_stride;
  const int64_t to_step = to.column_stride;
  for (int64_t row = 0; row < rows; ++row) {
    const T* source = from.row<T>(row);
    T* target = to.row<T>(row);
    if (from_step == 1 && to_step == 1) {
      std::memcpy(target, source, columns * sizeof(T));
    } else if (from_step == 0 && to_step == 1) {
      std::fill_n(target, columns, *source);
    } else {
#pragma GCC unroll 8
      for (int64_t i = 0; i < columns; ++i) target[i * to_step] = source[i * from_step];
    }
  }
}

#if HWY_TARGET != HWY_SCALAR
void copy_float_rows(const Tile& from, const Tile& to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* source = from.row<float>(row);
    auto* target = to.row<float>(row);
    for (int64_t i = 0; i < columns; i += kLanes) {
      store_up_to(load_up_to(source + i, columns - i), target + i, columns - i);
    }
  }
}

// Splitting each pair of vectors into its even and its odd lanes, log2(kLanes) times over, transposes them.
HWY_INLINE void transpose_square(Vector (&square)[kLanes]) {
  for (int round = 1; round < kLanes; round *= 2) {
    Vector split[kLanes];
    for (int i = 0; i < kLanes / 2; ++i) {
      split[i] = hn::ConcatEven(Floats(), square[2 * i + 1], square[2 * i]);
      split[i + kLanes / 2] = hn::ConcatOdd(Floats(), square[2 * i + 1], square[2 * i]);
    }
    for (int i = 0; i < kLanes; ++i) square[i] = split[i];
  }
}

// `from` is contiguous down its columns, and `to` along its rows. Both sizes are at least kLanes, so that the
// last squares can overlap their neighbours.
void transpose_floats(const Tile& from, const Tile& to, int64_t rows, int64_t columns) {
  const int64_t from_step = from.column_stride;
  const int64_t to_step = to.row_stride;
  for (int64_t next_column = 0; next_column < columns; next_column += kLanes) {
    const int64_t column = std::min(next_column, columns - kLanes);
    for (int64_t next_row = 0; next_row < rows; next_row += kLanes) {
      const int64_t row = std::min(next_row, rows - kLanes);
      const float* source = from.row<float>(row) + column * from_step;
      float* target = to.row<float>(row) + column;
      Vector square[kLanes];
      for (int i = 0; i < kLanes; ++i) square[i] = load(source + i * from_step);
      transpose_square(square);
      for (int i = 0; i < kLanes; ++i) store(square[i], target + i * to_step);
    }
  }
}
#endif

void copy_words(const Tile& from, const Tile& to, int64_t rows, int64_t columns) {
#if HWY_TARGET != HWY_SCALAR
  if (to.column_stride == 1 && from.column_stride == 1) return copy_float_rows(from, to, rows, columns);
  if (to.column_stride == 1 && from.row_stride == 1 && from.column_stride != 0 &&
      std::min(rows, columns) >= kLanes) {
    return transpose_floats(from, to, rows, columns);
  }
#endif
  copy_elements<std::uint32_t>(from, to, rows, columns);
}

void interleave(const Tile& bytes, int64_t words, int64_t columns, const Tile& to) {
  for (int64_t word = 0; word < words; ++word) {
    const std::uint8_t* __restrict first = bytes.row<std::uint8_t>(4 * word);
    auto* __restrict target = to.row<std::uint32_t>(word);
    const int64_t down = bytes.row_stride;
    const auto word_at = [&](const std::uint8_t* top) {
      return top[0] | top[down] << 8 | top[2 * down] << 16 | std::uint32_t{top[3 * down]} << 24;
    };
    if (bytes.column_stride == 1 && columns == kLanes) {
#if HWY_TARGET != HWY_SCALAR
      const hn::Rebind<std::uint8_t, Words> narrow;
      const auto row = [&](int i)
                           HWY_ATTR { return hn::PromoteTo(Words(), hn::LoadU(narrow, first + i * down)); };
      hn::StoreU(row(0) | hn::ShiftLeft<8>(row(1)) | hn::ShiftLeft<16>(row(2)) | hn::ShiftLeft<24>(row(3)),
                 Words(), target);
      continue;
#endif
    }
    for (int64_t i = 0; i < columns; ++i) target[i] = word_at(first + i * bytes.column_stride);
  }
}

void interleave_any(const Tile& bytes, int64_t words, int64_t columns, const Tile& to) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    interleave({bytes.data + column * bytes.column_stride, bytes.row_stride, bytes.column_stride}, words,
               std::min<int64_t>(kLanes, columns - column),
               tile_of(to.row<float>(0) + column, to.row_stride));
  }
}

void copy_any(Tile from, Tile to, int64_t rows, int64_t columns, int element_bytes) {
  // Write along the contiguous axis, unless that is too short to repay its loop.
  constexpr int64_t kShort = 8;
  if (columns == 1 || (to.column_stride != 1 && to.row_stride == 1 && rows >= kShort)) {
    std::swap(rows, columns);
    std::swap(from.row_stride, from.column_stride);
    std::swap(to.row_stride, to.column_stride);
  }
  switch (element_bytes) {
    case 1: return copy_elements<std::uint8_t>(from, to, rows, columns);
    case 2: return copy_elements<std::uint16_t>(from, to, rows, columns);
    case 4: return copy_words(from, to, rows, columns);
    default: return copy_elements<std::uint64_t>(from, to, rows, columns);
  }
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void copy_tile(const Tile& from, const Tile& to, std::int64_t rows, std::int64_t columns, int element_bytes) {
  INGOT_DISPATCH(copy_any)(from, to, rows, columns, element_bytes);
}

void interleave_bytes(const Tile& bytes, std::int64_t words, std::int64_t columns, const Tile& to) {
  INGOT_DISPATCH(interleave_any)(bytes, words, columns, to);
}

}  // namespace ingot::cpu
#endif
