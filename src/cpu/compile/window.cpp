#include "cpu/compile/window.h"

namespace ingot::cpu {

WindowConfig write_window(const WindowSource& source, const Dims& output_shape, LaunchWriter& launch) {
  constexpr int kAxes = WindowConfig::kAxes;
  Dims input_size(kAxes, 1);
  Dims input_stride(kAxes, 0);
  Dims output_size(kAxes, 1);
  Dims pad_begin(kAxes, 0);
  WindowConfig config{.size = {1, 1, 1}, .stride = {1, 1, 1}, .dilation = {1, 1, 1}};
  const Window& window = source.window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int place = kAxes - window.rank() + axis;
    input_size[place] = source.layout.shape[axis + 2];
    input_stride[place] = source.layout.strides[axis + 2];
    output_size[place] = output_shape[axis + 2];
    pad_begin[place] = window.pad_begin[axis];
    config.size[place] = static_cast<std::int32_t>(window.size[axis]);
    config.stride[place] = static_cast<std::int32_t>(window.stride[axis]);
    config.dilation[place] = static_cast<std::int32_t>(window.dilation[axis]);
  }
  config.input = launch.address(source.address);
  config.batch = launch.size(source.layout.shape[0]);
  config.batch_stride = launch.size(source.layout.strides[0]);
  config.input_size = launch.sizes(input_size);
  config.input_stride = launch.sizes(input_stride);
  config.output_size = launch.sizes(output_size);
  config.pad_begin = launch.sizes(pad_begin);
  return config;
}

}  // namespace ingot::cpu
