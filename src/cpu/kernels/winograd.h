// The transforms of Winograd's F(4x4, 3x3). It gets a 4x4 tile of outputs from 36 multiplications, where a
// direct convolution takes 144. Each of the 36 positions is then a matrix product over the channels.
#pragma once

#include <cstdint>

#include "cpu/kernels/product.h"

namespace ingot::cpu {

constexpr int kWinogradTile = 4;
constexpr int kWinogradPatch = 6;
constexpr int kWinogradPositions = kWinogradPatch * kWinogradPatch;

// One array for each position.
struct Transformed {
  float* data;
  std::int64_t position_stride;

  float* at(int position) const { return data + position * position_stride; }
  Transformed operator+(std::int64_t offset) const { return {data + offset, position_stride}; }
};

// The input of one tile. Only the rows and columns in these ranges exist; the rest are zeros.
struct WinogradPatch {
  const float* image;
  std::int64_t offset;  // Of the patch's corner, which may lie outside.
  std::int64_t row_stride;
  std::int64_t pixel_stride;
  int first_row, end_row;
  int first_column, end_column;
};

// The transforms mix the pixels of a patch, so each output gets rounding errors from pixels beyond its
// window. This says where that would show.
struct PatchVerdict {
  // Bit 4 y + x is set if the window of output (y, x) holds nothing but zeros.
  std::uint16_t empty_windows = 0;
  // Something in the patch dwarfs one of its windows, or is not finite. The tile must be convolved directly.
  bool is_uneven = false;
};

struct TileOutputs {
  int rows, columns;   // Fewer than a whole tile's at the edge of the image.
  std::int64_t width;  // Of the image.
  std::uint16_t empty_windows;
};

// `count` consecutive elements of a packed panel, a multiple of its width, for each of nine taps.
void transform_filters(const float* filters, std::int64_t tap_stride, std::int64_t count, Transformed to);
// Writes whole vectors, so `to` must have room up to a multiple of kPanelWidth.
PatchVerdict transform_patch(const WinogradPatch& patch, std::int64_t channels, Transformed to);
// The destination has one row for each pixel.
void transform_sums(Transformed sums, std::int64_t channels, const TileOutputs& outputs,
                    const Destination& destination);

}  // namespace ingot::cpu
