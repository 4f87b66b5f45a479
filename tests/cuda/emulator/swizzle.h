// How TMA and wgmma spread rows over the banks of shared memory.
#pragma once

#include "numbers.h"

namespace emulator {

constexpr int kChunkBytes = 16;

// Rows are 16, 32, 64 or 128 bytes wide.
inline Word swizzled(Word address, int row_bytes) {
  constexpr int kLineBytes = 128;
  return address ^ (address / kLineBytes & (row_bytes / kChunkBytes - 1)) * kChunkBytes;
}

}  // namespace emulator
