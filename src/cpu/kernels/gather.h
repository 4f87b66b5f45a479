// Indexed loads of 32-bit elements, a vector of columns at a time.
#pragma once

#include <limits>
#include <span>

#include "cpu/kernels/loops.h"

namespace ingot::cpu {

// The offset of an element whose index is out of range.
constexpr std::int64_t kNowhere = std::numeric_limits<std::int64_t>::min();

// An index that varies along the columns of a tile, into one axis of the source.
struct ColumnIndex {
  Tile values;  // Of i32 or i64.
  bool is_wide;
  std::int32_t size;
  std::int32_t stride;
};

// Whatever varies along the columns must add up to an offset that fits in i32.
struct WordGather {
  Tile source;
  Tile row_offsets;  // Of i64, one for each row: what the other indices add, or kNowhere.
  std::span<const ColumnIndex> indices;
  Tile result;
  std::int64_t rows;
  std::int64_t columns;
};

void gather_words(const WordGather& gather);

// Whether some index is below `first`, or not below `end`.
bool any_outside(const std::int32_t* indices, std::int64_t count, std::int32_t first, std::int32_t end);
bool any_outside(const std::int64_t* indices, std::int64_t count, std::int64_t first, std::int64_t end);

}  // namespace ingot::cpu
