// Products by weights of 4 or 8 bits, in integers: the left-hand matrix is rounded to 8 bits, in short runs
// that each have a scale.
#pragma once

#include <cstdint>

#include "cpu/kernels/coded_product.h"

namespace ingot::cpu {

struct RoundedRun {
  static constexpr std::int64_t kLength = 32;

  std::int8_t values[kLength];  // In the order in which the weights' words give theirs.
  float scale;
  float total;         // Of the values.
  std::int32_t start;  // What a sum starts from, which makes up for a zero point that all weights share.
};

// Whether this processor multiplies faster so than in floats. The depth and the blocks must be whole runs.
bool has_rounded_product(int bits);

// `weights` are those that the runs will be multiplied by.
void round_row(const float* row, std::int64_t runs, const CodedPanels& weights, RoundedRun* to);

// `left` has the product's rows, one after another.
void multiply_rounded(const Product& product, const RoundedRun* left, const CodedPanels& weights);

}  // namespace ingot::cpu
