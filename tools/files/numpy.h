// NumPy's .npy and .npz files.
#pragma once

#include "files/elements.h"

namespace ingot::cli {

bool is_npy(std::string_view bytes);

// The results are dense copies, whatever the file's byte order and axis order.
Tensor read_npy(std::string_view bytes);
NamedTensors read_npz(std::string_view bytes);

// Types that NumPy lacks are widened.
std::string write_npy(const Tensor& tensor);
std::string write_npz(const NamedTensors& tensors);

}  // namespace ingot::cli
