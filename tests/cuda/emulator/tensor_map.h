// What the stand-in driver writes in a tensor map's 128 bytes, and the emulated TMA reads.
#pragma once

#include <cstdint>

namespace emulator {

struct TensorMap {
  static constexpr int kMostAxes = 5;
  static constexpr int kMostSpatialAxes = kMostAxes - 2;

  std::uint8_t patched[16] = {};  // Ingot mends a bit of the real driver's here.
  std::uint64_t address = 0;
  std::uint64_t strides[kMostAxes] = {};  // In bytes. The first is an element's size.
  std::uint32_t sizes[kMostAxes] = {};
  std::uint16_t box[kMostAxes] = {};  // For im2col: channels, and pixels.
  std::int16_t lower_corner[kMostSpatialAxes] = {};
  std::int16_t upper_corner[kMostSpatialAxes] = {};
  std::uint8_t steps[kMostAxes] = {};
  std::uint8_t rank = 0;
  std::uint8_t swizzle_bytes = 0;
  bool rounds_to_tf32 = false;
  bool is_im2col = false;
};
static_assert(sizeof(TensorMap) <= 128);

}  // namespace emulator
