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

// A row of the output: all that has the same image, z and y.
struct OutputRow {
  std::int64_t image, z, y;
};

struct Geometry {
  Geometry(const Call& call, const WindowConfig& window)
      : input(call.pointer(window.input)),
        batch(call[window.batch]),
        batch_stride(call[window.batch_stride]),
        z(axis_of(call, window, 0)),
        y(axis_of(call, window, 1)),
        x(axis_of(call, window, 2)) {}

  std::int64_t taps() const { return z.size * y.size * x.size; }
  std::int64_t output_rows() const { return batch * z.output_size * y.output_size; }
  std::int64_t output_pixels() const { return output_rows() * x.output_size; }

  OutputRow output_row(std::int64_t index) const {
    const std::int64_t plane = index / y.output_size;
    return {plane / z.output_size, plane % z.output_size, index % y.output_size};
  }

  // The input row under one row of the window, or null if that lies in the padding.
  const float* input_row(const OutputRow& row, std::int64_t z_tap, std::int64_t y_tap) const {
    const std::int64_t source_z = z.source(row.z, z_tap);
    const std::int64_t source_y = y.source(row.y, y_tap);
    if (!z.holds(source_z) || !y.holds(source_y) || x.input_size == 0) return nullptr;
    return input + row.image * batch_stride + source_z * z.input_stride + source_y * y.input_stride;
  }

  const float* input;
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

}  // namespace ingot::cpu
