// Kernels that slide a window over each channel apart: depthwise convolution and pooling.
#pragma once

#include <cstdint>

#include "cpu/kernels/destination.h"

namespace ingot::cpu {

// A row of the input that the window covers, from its first pixel, and the taps that fall on it.
struct WindowLine {
  const float* input;
  const float* weights;  // [size][weight_stride]; null for pooling.
};

// Part of one row of a channels-last output. Rows of the window that lie in the padding have no line.
struct WindowRow {
  const WindowLine* lines;
  std::int64_t line_count;
  std::int64_t size;
  std::int64_t stride;
  std::int64_t dilation;
  std::int64_t first_input;  // Where the first output's window begins. Negative in the padding.
  std::int64_t input_width;
  std::int64_t pixel_stride;
  std::int64_t weight_stride;
  std::int64_t outputs;
  std::int64_t channels;
  Destination destination;  // One row for each output pixel.
};

void convolve_depthwise(const WindowRow& row);
// These only store: their destination adds and clamps nothing.
void pool_max(const WindowRow& row);
void pool_sum(const WindowRow& row);

}  // namespace ingot::cpu
