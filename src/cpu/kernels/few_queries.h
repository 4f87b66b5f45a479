// Attention's two products for a few queries, which read keys and values where they lie. All rows are
// contiguous. Each fetches `upcoming`, which has as many rows, for the product after it.
#pragma once

#include <cstdint>

#include "cpu/kernels/loops.h"

namespace ingot::cpu {

struct KeyRows {
  Tile rows;
  std::int64_t count;
  std::int64_t depth;
};

// The rows of `queries` are padded with zeros to whole panels.
void score_keys(const Tile& queries, std::int64_t query_count, const KeyRows& keys, const KeyRows& upcoming,
                const Tile& scores);

// The rows of `sums` are padded to whole panels.
void add_weighted_values(const Tile& weights, std::int64_t query_count, const KeyRows& values,
                         const KeyRows& upcoming, const Tile& sums);

}  // namespace ingot::cpu
