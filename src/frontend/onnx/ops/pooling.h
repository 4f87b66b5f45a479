#pragma once

#include "frontend/onnx/call.h"

namespace ingot::onnx {

// AveragePool, with the call's attributes.
Value average_pool(Call& call, Value x);

}  // namespace ingot::onnx
