// Matrix products and convolutions, reduced to one description that each family of kernels takes.
#pragma once

#include <array>

#include "cuda/compile/epilogue.h"
#include "ir/ops/products.h"

namespace ingot::cuda {

// One spatial axis of a convolution.
struct SpatialAxis {
  Dim input = 1;
  Dim output = 1;
  Dim pitch = 0;  // The input's stride.
  Dim pad_begin = 0;
  Dim pad_end = 0;
  std::int64_t filter = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
};

// Two batch axes, either of which may have size 1.
struct BatchAxis {
  Dim count = 1;
  Dim input_stride = 0;
  Dim weight_stride = 0;
};

// result[row, column] = sum over taps and channels of input[row, tap, channel] * weights[column, tap,
// channel]
struct Product {
  Epilogue epilogue;
  DType type = DType::f16;
  plan::Address input;
  plan::Address weights;
  // Only if the weights are constant, and one matrix for each group.
  std::optional<plan::Address> padded_bias;

  Dim rows;          // Of one batch.
  Dim columns;       // Of one batch, or group.
  Dim channels;      // Of one tap, and group.
  Dim tap_pitch;     // The channels' room in a row of weights.
  Dim depth;         // What is summed of a row of weights.
  Dim input_pitch;   // From one row of the input to the next; for a convolution, one image.
  Dim weight_pitch;  // From one column's weights to the next.
  BatchAxis outer;
  BatchAxis inner;  // A convolution's groups.

  bool is_convolution = false;
  Dim images = 1;
  std::array<SpatialAxis, 3> spatial;  // x, y, z
  bool has_constant_weights = false;

  std::int64_t taps() const { return spatial[0].filter * spatial[1].filter * spatial[2].filter; }
  // The sizes that decide how long it takes.
  Dims signature() const;
};

// Where the wgmma kernels can run it; that may be nowhere.
Dim suits_hopper(const Product& product, const Target& target);
std::vector<Choice> hopper_choices(const Emitter& emitter, const Product& product);
std::vector<Choice> tiled_choices(const Emitter& emitter, const Product& product);

bool is_depthwise(const Conv& conv, const Dims& filter_shape);
void emit_depthwise(const Emitter& emitter, const Task& task);

// From x outwards.
std::array<SpatialAxis, 3> spatial_axes(const Window& window, const Layout& input);

}  // namespace ingot::cuda
