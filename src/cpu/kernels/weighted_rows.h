#pragma once

#include <cstdint>
#include <span>

namespace ingot::cpu {

struct WeightedRow {
  const float* row;
  float weight;
};

// Writes the sum of the weighted rows to `sums`, or adds it to them.
void sum_weighted_rows(std::span<const WeightedRow> rows, std::int64_t length, float* sums, bool accumulates);

}  // namespace ingot::cpu
