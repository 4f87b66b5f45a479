// Recognisers for quantised tensors, and for their parameters.
#pragma once

#include <optional>

#include "ir/ops/quantized.h"

namespace ingot {

// A tensor that varies along one axis at most.
struct PerAxis {
  Value values;   // A vector, or a scalar.
  int axis = -1;  // For a scalar.

  bool fits(int wanted) const { return axis < 0 || axis == wanted; }
  // With axes of size 1 around it.
  Value aligned(int rank) const;
  // The one value of a constant that has just one.
  std::optional<double> number() const;
};

std::optional<PerAxis> as_per_axis(Value value);

// The operands of a Dequantize, all of one shape. Integers have no scale.
struct Coded {
  Value codes;
  Value zero;
  Value scale;
  Blocks blocks;
};

// Looks behind views, changes of float type, and concatenations of constants.
std::optional<Coded> as_coded(Value value);

}  // namespace ingot
