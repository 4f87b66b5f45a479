#pragma once

#include "cpu/run/call.h"
#include "cpu/run/launches.h"

namespace ingot::cpu {

// One spatial axis of a window, at this run's sizes.
struct WindowAxis {
  std::int64_t input_size, input_stride, output_size, pad_begin;
  std::int64_t size, stride, dilation;

  // The input position that a tap of an output reads.
  std::int64_t source(std::int64_t output, std::int64_t tap = 0) const {
    return output * stride + tap * dilation - pad_begin;
  }
  bool holds(std::int64_t position) const { return position >= 0 && position < input_size; }
};

template <class Element>
struct GeometryOf {
  GeometryOf(const Call& call, const WindowConfig& window)
      : input(call.pointer<Element>(window.input)),
        batch(call[window.batch]),
        batch_stride(call[window.batch_stride]),
        z(axis_of(call, window, 0)),
        y(axis_of(call, window, 1)),
        x(axis_of(call, window, 2)) {}

  std::int64_t taps() const { return z.size * y.size * x.size; }
  std::int64_t output_rows() const { return batch * z.output_size * y.output_size; }
  std::int64_t output_pixels() const { return output_rows() * x.output_size; }

  // A row of the output is all that has the same image, z and y. For each line of its window, this calls
  // visit(input row, line number), with null for one that lies in the padding.
  template <class Visit>
  void for_each_line(std::int64_t output_row, const Visit& visit) const {
    const std::int64_t plane = output_row / y.output_size;
    const Element* image = input + plane / z.output_size * batch_stride;
    for (std::int64_t z_tap = 0; z_tap < z.size; ++z_tap) {
      const std::int64_t source_z = z.source(plane % z.output_size, z_tap);
      for (std::int64_t y_tap = 0; y_tap < y.size; ++y_tap) {
        const std::int64_t source_y = y.source(output_row % y.output_size, y_tap);
        const bool is_inside = z.holds(source_z) && y.holds(source_y) && x.input_size > 0;
        visit(is_inside ? image + source_z * z.input_stride + source_y * y.input_stride : nullptr,
              z_tap * y.size + y_tap);
      }
    }
  }

  const Element* input;
  std::int64_t batch, batch_stride;
  WindowAxis z, y, x;

 private:
  static WindowAxis axis_of(const Call& call, const WindowConfig& window, int i) {
    return {call[window.input_size[i]],
            call[window.input_stride[i]],
            call[window.output_size[i]],
            call[window.pad_begin[i]],
            window.size[i],
            window.stride[i],
            window.dilation[i]};
  }
};

using Geometry = GeometryOf<float>;

}  // namespace ingot::cpu
