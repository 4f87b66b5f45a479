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

// Gathers x once for each combination of the axes' taps, and adds the weighted results, in f32 or f64.
// `sources` addresses the other axes.
Value blend(Value x, std::vector<AxisIndex> sources, std::span<const AxisTaps> axes, const Dims& shape);

// Several taps as one, whose members have a further first axis.
Tap stacked(const std::vector<Tap>& taps);
// The one stacked tap of an axis that is only indexed.
Tap only_tap(Value index);
// The same as `blend` for [indexed axes..., channels], and faster where the channels are many. Each axis has
// a stacked tap, whose members broadcast to [taps, points...]. Gives [points..., channels].
Value blend_channels(Value table, const std::vector<Tap>& axes, const Dims& points);

}  // namespace ingot::onnx
