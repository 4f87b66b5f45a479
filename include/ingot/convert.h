// Host tensors in another type or order. Each result is a dense copy.
#pragma once

#include <vector>

#include "ingot/tensor.h"

namespace ingot {

// As ONNX's Cast does.
INGOT_API Tensor converted(const TensorView& tensor, DType to);
// Axis i of the result is axis order[i] of the tensor.
INGOT_API Tensor transposed(const TensorView& tensor, const std::vector<int>& order);

}  // namespace ingot
