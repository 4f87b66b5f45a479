#pragma once

#include "ir/build.h"

namespace ingot::onnx {

// Each element of x adds a copy of the filter to the output, `window.stride` further on than its neighbour's.
// The result is `sizes` of that, from `window.pad_begin` on, plus the bias.
//   weights  [channels, filters of a group, window...]
//   bias     [filters], or null
Value transposed_conv(Value x, Value weights, Value bias, const Window& window, std::int64_t groups,
                      const Dims& sizes);

}  // namespace ingot::onnx
