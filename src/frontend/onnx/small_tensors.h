// For walks back through the small tensors in which a model computes its shapes.
#pragma once

#include "ir/fold.h"
#include "ir/ops/views.h"

namespace ingot::onnx {

// Shape computations are short. The walks do not remember what they have seen, so they must stop early.
constexpr int kMaxVisits = 256;

inline bool is_small(Value value) {
  return all_constant(value.shape()) && product(value.shape()).value() <= kSmallTensor;
}

inline bool only_moves(const Node& node) {
  return (node.as<View>() != nullptr || node.as<Concat>() != nullptr) && !node.op->varies();
}

}  // namespace ingot::onnx
