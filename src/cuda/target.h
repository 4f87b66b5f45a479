#pragma once

#include <string>
#include <utility>

namespace ingot::cuda {

// How many of the candidates for a step are timed at the default effort.
constexpr int kUsualCandidates = 10;

// What the compiler assumes of a GPU. It comes from the target's name, so that a build needs none.
struct Target {
  std::string name;
  int capability = 0;        // 90 for sm_90.
  int processors = 0;        // Of the architecture's usual card. It sizes grids; any number is right.
  int shared_bytes = 0;      // The most that a block can have.
  bool has_wgmma = false;    // With TMA and clusters.
  bool can_overlap = false;  // Programmatic dependent launch.
  bool has_async_copy = false;
  bool has_tensor_cores = false;  // Those of Turing or later.
  // The release of NVRTC, where that is known. An older one lacks some of a GPU's instructions.
  std::pair<int, int> nvrtc = {12, 4};

  // "sm_86"; or "sm_90-mma" for a GPU that is limited to the kernels, and the shared memory, of sm_86.
  // "sm_90-fma" is limited to those of sm_61.
  static Target parse(const std::string& name);

  bool has_mma() const { return has_tensor_cores; }
  bool has_bf16() const { return has_mma() && capability >= 80; }
  bool has_tf32() const { return has_mma() && capability >= 80; }
  bool has_fp8() const { return has_mma() && capability >= 89 && compiles_all_bytes(); }

  bool has_async_store() const { return has_wgmma && nvrtc >= std::pair(12, 1); }
  // FP8 in mma.sync, and unsigned by signed bytes in wgmma.
  bool compiles_all_bytes() const { return nvrtc >= std::pair(12, 4); }
};

}  // namespace ingot::cuda
