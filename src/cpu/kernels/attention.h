// The softmax of attention, taken over one block of keys at a time.
#pragma once

#include <cstdint>

#include "cpu/kernels/loops.h"

namespace ingot::cpu {

// What each query has gathered from the keys so far. All is scaled by exp(-largest).
struct RunningSoftmax {
  float* largest;  // Of its scores. Starts at -infinity.
  float* total;    // Of its weights. Starts at zero.
  Tile values;     // Their weighted sum. Rows are padded to whole vectors.
  std::int64_t value_depth;
};

// Turns a block of products of queries and keys into weights, in place, and brings what was gathered before
// to their scale. Rows of `scores` are padded to whole vectors.
void weigh_scores(const Tile& scores, std::int64_t queries, std::int64_t keys, float scale,
                  const RunningSoftmax& running);

// As Attention::ZeroRows.
enum class ZeroRows { none, without_keys, all_undefined };

// Divides the gathered values by their total weight.
void finish_softmax(const RunningSoftmax& running, std::int64_t queries, ZeroRows zero_rows,
                    const Tile& result);

}  // namespace ingot::cpu
