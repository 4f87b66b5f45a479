// NumPy's .npy and .npz files.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/array.h"

namespace ingot::cli {

using NamedArrays = std::vector<std::pair<std::string, Array>>;

bool is_npy(std::span<const std::byte> bytes);

// The results are dense copies, whatever the file's byte order and axis order.
Array read_npy(std::span<const std::byte> bytes);
NamedArrays read_npz(std::span<const std::byte> bytes);

// Types that NumPy lacks are widened.
std::vector<std::byte> write_npy(const Array& array);
std::vector<std::byte> write_npz(const NamedArrays& arrays);

}  // namespace ingot::cli
