#pragma once

#include <string>
#include <utility>
#include <vector>

#include "support/tensors.h"

namespace ingot::cli {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

// A copy of the first of `bytes`. Fails if they are too few.
Tensor tensor_from(std::string_view bytes, DType dtype, const Shape& shape);

}  // namespace ingot::cli
