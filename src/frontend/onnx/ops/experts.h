#pragma once

#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {

// gate * sigmoid(alpha * gate) * (up + beta), with both operands held to the limit first.
struct Swiglu {
  double alpha = 1;
  double beta = 0;
  double limit = kInfinity;

  Value operator()(Value gate, Value up) const;
};

}  // namespace ingot::onnx
