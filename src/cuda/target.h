#pragma once

#include <string>

namespace ingot::cuda {

// What the compiler assumes of a GPU. It comes from the target's name alone, so that a build needs none.
struct Target {
  std::string name;
  int capability = 0;        // 90 for sm_90.
  int processors = 0;        // Of the architecture's usual card. It sizes grids; any number is right.
  int shared_bytes = 0;      // The most that a block can have.
  bool has_wgmma = false;    // With TMA and clusters.
  bool can_overlap = false;  // Programmatic dependent launch.

  // "sm_86"; or "sm_90-mma" for a GPU that is limited to the kernels, and the shared memory, of sm_86.
  static Target parse(const std::string& name);

  bool has_mma() const { return capability >= 75; }
  bool has_bf16() const { return capability >= 80; }
  bool has_tf32() const { return capability >= 80; }
  bool has_fp8() const { return capability >= 89; }
  bool has_async_copy() const { return capability >= 80; }
};

}  // namespace ingot::cuda
