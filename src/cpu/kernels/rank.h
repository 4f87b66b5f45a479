// Sorting, and finding the first few of a sorted order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "ingot/dtype.h"

namespace ingot::cpu {

// The positions of a row's first `count` elements, in the order that Sort in ir/ops/ordered.h defines.
struct Ranking {
  const void* row;
  DType dtype;
  std::int64_t length;
  std::int64_t count;
  bool descending;
  std::int64_t* positions;
  std::byte* space;  // See ranking_bytes. Aligned to 16 bytes.
};

// How many candidates are held at a time. These take sizes as numbers, or as the compiler's expressions.
template <class Size>
Size ranking_capacity(const Size& length, const Size& count) {
  using std::min;
  return min(length, count * 4 + 256);
}

// A key for each element, and two lists of candidates. Wide keys are for 64-bit elements or positions.
template <class Size>
Size ranking_bytes(const Size& length, const Size& count, const Size& is_wide) {
  return (length + ranking_capacity(length, count) * 4 + 4) * (is_wide + 1) * 4;
}

void rank_row(const Ranking& ranking);

}  // namespace ingot::cpu
