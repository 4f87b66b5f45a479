// Interpolation as a weighted sum of gathers.
#pragma once

#include "ir/build.h"

namespace ingot::onnx {

// One of the source's positions along an axis. Both members broadcast to the result.
struct Tap {
  Value index;
  Value weight;
};

struct AxisTaps {
  int axis = 0;  // Of the source.
  std::vector<Tap> taps;
};

// The two or four whole positions around each coordinate, as floats, with their weights.
std::vector<Tap> linear_taps(Value coordinate);
std::vector<Tap> cubic_taps(Value coordinate, double a);
// Keys' cubic convolution filter with parameter `a`, at a distance that is not negative.
Value cubic_weight(Value distance, double a);

// A whole position as an i32 index: the nearest one within the axis; or one that stays outside if it is.
Value clamped_index(Value position, const Dim& size);
Value unclamped_index(Value position, const Dim& size);

// Gathers x once for each combination of the axes' taps, and combines the weighted results, in f32 or f64.
// `sources` addresses the other axes.
Value blend(Value x, std::vector<AxisIndex> sources, std::span<const AxisTaps> axes, const Dims& shape,
            ScalarOp combine = ScalarOp::add);

}  // namespace ingot::onnx
