// How a plan::Launch describes a CUDA kernel. Every kernel takes one struct: its tensor maps, its pointers
// and then its sizes, each of those in 8 bytes.
//
//   config     a LaunchHeader, and a TensorMapHeader for each map
//   addresses  each map's base, and then the pointers
//   sizes      the grid; for each map its sizes, its strides in bytes but the first and, for im2col, its
//              lower and upper corners; and then the kernel's sizes
#pragma once

#include <cstdint>
#include <cstring>

#include "plan/plan.h"

namespace ingot::cuda {

struct LaunchHeader {
  std::uint32_t threads = 0;
  std::uint32_t shared_bytes = 0;
  std::uint32_t maps = 0;
  std::uint32_t narrow_sizes = 0;  // How many of the kernel's sizes, from the first, it reads as int.
  // A bit for each address.
  std::uint64_t reads = 0;
  std::uint64_t writes = 0;
  std::uint32_t overlaps = 0;       // It waits for its predecessors itself, so it may start before they end.
  std::uint32_t prefers_cache = 0;  // It gains more from a large L1 than from overlapping its neighbours.
  std::uint32_t tensor_core_bytes = 0;  // Of each operand that it gives the tensor cores; 0 if it uses none.
  std::uint32_t unused = 0;             // Padding would make engines differ.
};

// Swizzled as wide as the box.
struct TensorMapHeader {
  static constexpr int kMostAxes = 5;
  // As the driver numbers them. A load of tf32 rounds an f32.
  enum class Element : std::uint32_t { two_bytes = 1, f32 = 7, tf32 = 11 };

  Element element = Element::two_bytes;
  std::uint32_t rank = 0;
  std::uint32_t im2col = 0;
  std::uint32_t box[kMostAxes] = {};  // For im2col: channels, and pixels.
  std::uint32_t steps[kMostAxes] = {1, 1, 1, 1, 1};

  std::uint32_t element_bytes() const { return element == Element::two_bytes ? 2 : 4; }
};

inline LaunchHeader header_of(const plan::Launch& launch) {
  LaunchHeader header;
  std::memcpy(&header, launch.config.data(), sizeof header);
  return header;
}

}  // namespace ingot::cuda
