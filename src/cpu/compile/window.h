// What convolutions and pools tell their kernels of the input.
#pragma once

#include "cpu/compile/launch_writer.h"
#include "cpu/run/launches.h"
#include "ir/ops/products.h"

namespace ingot::cpu {

// A window's input, as its kernel sees it.
struct WindowSource {
  plan::Address address;
  Layout layout;  // [batch, channels, spatial...]
  Window window;
};

WindowConfig write_window(const WindowSource& source, const Dims& output_shape, LaunchWriter& launch);

}  // namespace ingot::cpu
