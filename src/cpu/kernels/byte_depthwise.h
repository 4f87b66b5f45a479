// A depthwise convolution of u8 by i8. A channel's bytes from four lines of the window are stacked in a word,
// so that one instruction sums a column of taps.
#pragma once

#include <cstdint>
#include <span>

#include "cpu/kernels/loops.h"

namespace ingot::cpu {

// Each of one to four `lines` has a row for each pixel. So do the words, `pitch` apart.
void stack_lines(std::span<const Tile> lines, std::int64_t pixels, std::int64_t channels, std::int64_t pitch,
                 float* words);

// Part of one row of the output. Channels are padded to a multiple of kPanelWidth, but in the sums.
struct StackedRow {
  const float* words;    // [stacks][pixels][pitch], from the first output's window on, with the padding.
  const float* weights;  // [stacks][size][weight_pitch]
  std::int64_t stacks;
  std::int64_t pixels;
  std::int64_t pitch;
  std::int64_t weight_pitch;
  std::int64_t size;
  std::int64_t stride;
  std::int64_t dilation;
  std::int64_t outputs;
  std::int64_t channels;
  Tile sums;  // In i32.
};

void convolve_stacked(const StackedRow& row);

}  // namespace ingot::cpu
