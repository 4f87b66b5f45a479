// The attributes that convolutions and pools share.
#pragma once

#include "frontend/onnx/call.h"

namespace ingot::onnx {

// An attribute with `count` integers, none below `lowest`. If it is left out, they are all `lowest`.
Sizes per_axis(Call& call, std::string_view name, std::size_t count, std::int64_t lowest);

// "strides", "dilations" and "pads", for a window of that size.
Window explicit_window(Call& call, Sizes size);
// The same with "auto_pad", over [batch, channels, spatial...].
Window window_over(Call& call, Value x, Sizes size);
// The spatial sizes of [filters, channels, spatial...], which "kernel_shape" may repeat.
Sizes filter_size(Call& call, Value weights);
// The distance from a window's first element to just past its last.
std::int64_t extent_of(const Window& window, int axis);

// Conv, of any type, without its bias.
Value convolve(Call& call, Value x, Value weights);

}  // namespace ingot::onnx
