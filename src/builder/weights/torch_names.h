#pragma once

#include <map>
#include <string>

#include "frontend/onnx/import.h"

namespace ingot::builder {

// PyTorch's exporters store a Linear's weight transposed, under a name such as "onnx::MatMul_1509". This
// gives those initializers by PyTorch's own names, where a bias or a node's name reveals them.
std::map<std::string, std::string> linear_weights_by_torch_name(const onnx::Model& model);

}  // namespace ingot::builder
