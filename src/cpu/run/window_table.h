#pragma once

#include "cpu/run/geometry.h"
#include "cpu/run/scratch.h"
#include "cpu/run/split.h"

namespace ingot::cpu {

// The addresses that each tap of a convolution reads, for one block of output pixels; see LeftRows.
class WindowTable {
 public:
  WindowTable(const Geometry& geometry, const ConvConfig& conv, std::int64_t most_pixels, Scratch& scratch);

  std::int64_t taps() const { return geometry_.taps() / joined_; }
  std::int64_t depth() const { return channels_ * joined_; }
  // Valid until the next call.
  const float* const* find(Range pixels);

 private:
  void find_tap(const float* input_row, std::int64_t tap, Range columns, const float** addresses) const;
  void find_line(const float* input_row, Range columns, const float** addresses);
  const float* copy_edge(const float* input_row, std::int64_t position);

  const Geometry& geometry_;
  std::int64_t channels_;
  std::int64_t joined_;  // The neighbouring taps that count as one.
  const float** table_;
  float* padding_;
  float* edges_;
  float* next_edge_ = nullptr;
  std::int64_t first_pixel_ = -1;
};

}  // namespace ingot::cpu
