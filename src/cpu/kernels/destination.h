#pragma once

#include <cstdint>
#include <limits>

namespace ingot::cpu {

// Where a kernel's sums go, and what is done to them in registers on the way:
//   data[row][column] = clamp(sum + bias[column] + residual[row][column], low, high)
struct Destination {
  float* data = nullptr;
  std::int64_t row_stride = 0;
  const float* bias = nullptr;
  const float* residual = nullptr;
  std::int64_t residual_stride = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  bool clamps() const {
    return low > -std::numeric_limits<float>::infinity() || high < std::numeric_limits<float>::infinity();
  }

  // For sums that a later call will add to.
  Destination unfinished() const { return {data, row_stride, bias}; }

  Destination at(std::int64_t row, std::int64_t column) const {
    Destination moved = *this;
    if (data != nullptr) moved.data += row * row_stride + column;
    if (bias != nullptr) moved.bias += column;
    if (residual != nullptr) moved.residual += row * residual_stride + column;
    return moved;
  }
};

}  // namespace ingot::cpu
