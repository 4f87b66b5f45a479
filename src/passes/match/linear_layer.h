#pragma once

#include "passes/rewrite.h"

namespace ingot {

// Whether it is the product of floats with one constant matrix.
bool is_linear_layer(const Node& node);

// Such a product, with its bias.
struct LinearLayer {
  LinearLayer(const Node& product, const Uses& uses);
  // Whether another pass over its result costs more than another launch.
  bool is_large() const;

  const Node* product = nullptr;
  const Node* last = nullptr;  // The addition of its bias, or else the product.
  Value bias;                  // [columns]
};

// Whether only elementwise Maps read the value, each row as it is, so that they could be an epilogue.
bool feeds_arithmetic(Value value, const Uses& uses);

// The vector, if `value` repeats a constant one along all axes but its last.
Value as_repeated_row(Value value);
// The same for axis 1, which counts a layer's filters.
Value as_constant_by_filter(Value value);

}  // namespace ingot
