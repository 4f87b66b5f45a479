#pragma once

#include <span>

namespace ingot::cuda {

struct KernelHeader {
  const char* name;
  const char* text;
};

// The files of src/cuda/kernels, which the build embeds.
std::span<const KernelHeader> kernel_headers();

}  // namespace ingot::cuda
