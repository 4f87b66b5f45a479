// The product kernel, which does the arithmetic of matrix products, convolutions, attention and recurrences.
#pragma once

#include <cstdint>

#include "cpu/kernels/destination.h"
#include "ingot/dtype.h"

namespace ingot::cpu {

// A right-hand matrix is packed as panels of [depth][kPanelWidth], on every instruction set. A row of a panel
// is a cache line: one AVX-512 vector, two of AVX2 or four of NEON.
constexpr std::int64_t kPanelWidth = 16;
// The most columns that one call takes.
constexpr std::int64_t kStripWidth = 4 * kPanelWidth;
// The same for bytes on a processor without an instruction for them, where each call prepares the left-hand
// rows.
constexpr std::int64_t kPreparedStripWidth = 2 * kStripWidth;
// A deeper product is faster in slices of this many words, whose weights stay in the cache.
constexpr std::int64_t kSliceDepth = 384;

struct Panels {
  const float* data = nullptr;
  std::int64_t stride = 0;  // From one panel to the next.
};

// The left-hand matrix is read where it lies. Its rows are `stride` apart. For a convolution that is only
// usually so: a row is one run of `depth` elements for each tap of the window, at table[tap * rows + row] +
// offset.
struct LeftRows {
  const float* data = nullptr;
  const float* const* table = nullptr;
  std::int64_t stride = 0;
  std::int64_t offset = 0;
  bool is_cached = false;  // This core has just read them, and fetching them ahead would only cost time.
};

struct Product {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t taps = 1;
  std::int64_t depth = 0;  // Of each tap.
  // With bf16 or u8, each "float" of both matrices is a word of several elements (see pairs.h and
  // byte_product.h), and `depth` counts words. The sums of u8 are the bits of an i32, and their destination
  // adds and clamps nothing.
  DType operands = DType::f32;
  LeftRows left;
  Panels right;
  Destination destination;
  bool accumulates = false;  // Starts from what the destination holds, in place of its bias.
  // The panels that the next call will read, as deep as these. They are fetched during this one.
  Panels upcoming;
  std::int64_t upcoming_panels = 0;
};

void multiply(const Product& product);

// Of this core's second-level cache, in words.
std::int64_t cache_words();
// How deep a slice should be: kSliceDepth, or more where the tile reads its weights from a large cache
// anyway.
std::int64_t slice_depth(DType operands);

}  // namespace ingot::cpu
