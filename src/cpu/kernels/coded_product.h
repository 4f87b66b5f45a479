// Products by weights that stay in memory as codes of 4 or 8 bits: weight = (code - zero) * scale.
#pragma once

#include "cpu/kernels/product.h"

namespace ingot::cpu {

// All three are panels. A word of `codes` holds neighbours in depth, the first in its lowest bits. The other
// two have a row for each block of the depth.
struct CodedPanels {
  Panels codes;
  Panels scales;
  Panels zeros;
  std::int64_t zero_row_stride;  // Zero if all blocks have the same.
  int bits;
  std::int64_t block;  // A whole number of words.
};

// Up to this many rows, decoding in registers is faster than decoding into the cache.
constexpr std::int64_t kMostRowsForCodes = 4;

// `weights` stands for the product's right-hand matrix. Those of the next strip are fetched meanwhile.
void multiply_by_codes(const Product& product, const CodedPanels& weights);

// Writes `depth` rows from `first` on, which begins a word, as dense panels. It fetches the codes that
// follow.
void decode_panels(const CodedPanels& weights, std::int64_t count, std::int64_t first, std::int64_t depth,
                   float* panels);

}  // namespace ingot::cpu
