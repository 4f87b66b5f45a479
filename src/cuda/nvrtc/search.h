// Where NVRTC and the worker program are.
#pragma once

#include <filesystem>

#include "cuda/nvrtc/library.h"

namespace ingot::cuda {

// The first release that compiles for such a GPU. If there is none, its library is null.
Nvrtc find_nvrtc(int capability);
std::string why_no_nvrtc(int capability);

// It lies beside libingot. The path is empty if that cannot be found.
std::filesystem::path nvrtc_worker_program();

}  // namespace ingot::cuda
