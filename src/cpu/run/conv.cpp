// A direct convolution is a matrix product whose left-hand rows are found through a table of addresses.
#include "cpu/kernels/copy.h"
#include "cpu/run/blocking.h"
#include "cpu/run/epilogue.h"
#include "cpu/run/geometry.h"
#include "cpu/run/kernels.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

// The addresses that one tap reads for the outputs `columns` of a row.
void find_tap(const WindowAxis& x, const float* input_row, int64_t tap, Range columns, const float* padding,
              const float** addresses) {
  if (input_row == nullptr) {
    std::fill_n(addresses, columns.size, padding);
    return;
  }
  const WindowAxis axis = x;
  int64_t position = axis.source(columns.first, tap);
  for (int64_t i = 0; i < columns.size; ++i, position += axis.stride) {
    addresses[i] = axis.holds(position) ? input_row + position * axis.input_stride : padding;
  }
}

// Fills table[tap * pixels.size + pixel].
void find_windows(const Geometry& geometry, Range pixels, const float* padding, const float** table) {
  const int64_t width = geometry.x.output_size;
  for (int64_t pixel = pixels.first; pixel < pixels.end();) {
    const OutputRow row = geometry.output_row(pixel / width);
    const Range columns{pixel % width, std::min(width - pixel % width, pixels.end() - pixel)};
    const float** addresses = table + (pixel - pixels.first);
    for (int64_t z = 0; z < geometry.z.size; ++z) {
      for (int64_t y = 0; y < geometry.y.size; ++y) {
        const float* input_row = geometry.input_row(row, z, y);
        for (int64_t x = 0; x < geometry.x.size; ++x, addresses += pixels.size) {
          find_tap(geometry.x, input_row, x, columns, padding, addresses);
        }
      }
    }
    pixel += columns.size;
  }
}

}  // namespace

void run_pad(const Call& call) {
  const auto& pad = call.config<PadConfig>();
  const Geometry geometry(call, pad.window);
  const WindowAxis& x = geometry.x;
  const int64_t channels = call[pad.channels];
  // Padding may be negative.
  const int64_t first = std::clamp<int64_t>(x.pad_begin, 0, x.output_size);
  const int64_t end = std::clamp<int64_t>(x.pad_begin + x.input_size, first, x.output_size);

  call.team().for_each(geometry.output_rows(), geometry.output_pixels() * channels, [&](int64_t row) {
    float* output = call.pointer(pad.output) + row * x.output_size * channels;
    const float* input = geometry.input_row(geometry.output_row(row), 0, 0);
    if (input == nullptr || first == end) {
      std::fill_n(output, x.output_size * channels, 0.0F);
      return;
    }
    std::fill_n(output, first * channels, 0.0F);
    copy_tile(tile_of(input + x.source(first) * x.input_stride, call[pad.channel_stride], x.input_stride),
              tile_of(output + first * channels, 1, channels), channels, end - first, sizeof(float));
    std::fill_n(output + end * channels, (x.output_size - end) * channels, 0.0F);
  });
}

void run_conv(const Call& call) {
  const auto& conv = call.config<ConvConfig>();
  const Geometry geometry(call, conv.window);
  const int64_t pixels = geometry.output_pixels();
  const int64_t taps = geometry.taps();
  const int64_t input_channels = int64_t{conv.groups} * conv.channels;
  const int64_t panel_stride = taps * conv.channels * kPanelWidth;

  const Split strips = strips_of(conv.filters);
  const int64_t tasks_per_block = conv.groups * strips.parts();
  const Split blocks = row_blocks_of(pixels, input_channels, tasks_per_block, call.team().threads());
  const auto weights_of = [&](int64_t task) {
    const int64_t group = task % tasks_per_block / strips.parts();
    const Panels panels{call.pointer(conv.weights) + group * panels_in(conv.filters) * panel_stride,
                        panel_stride};
    return panels_at(panels, strips[task % strips.parts()].first);
  };

  const int64_t work = (pixels + 2) * (taps * input_channels + 4) * panels_in(conv.filters);
  call.team().run(blocks.parts() * tasks_per_block, work, [&](Tasks& tasks) {
    Scratch scratch;
    Epilogue epilogue(call, conv.epilogue, scratch);
    const float** table = scratch.take<const float*>(taps * blocks.longest());
    auto* padding = scratch.take<float>(input_channels);
    std::fill_n(padding, input_channels, 0.0F);

    int64_t block_in_table = -1;
    while (const auto task = tasks.next()) {
      const Range block = blocks[*task / tasks_per_block];
      const int64_t group = *task % tasks_per_block / strips.parts();
      const Range strip = strips[*task % strips.parts()];
      const Range filters{group * conv.filters + strip.first, strip.size};
      if (block_in_table != block.first) find_windows(geometry, block, padding, table);
      block_in_table = block.first;

      multiply_in_slices({.rows = block.size,
                          .columns = strip.size,
                          .taps = taps,
                          .depth = conv.channels,
                          .operands = static_cast<DType>(conv.operands),
                          .left = {.table = table,
                                   .stride = geometry.x.stride * geometry.x.input_stride,
                                   .offset = group * conv.channels},
                          .right = weights_of(*task),
                          .destination = epilogue.destination().at(block.first, filters.first),
                          .upcoming = weights_of(*task + 1),
                          .upcoming_panels = panels_in(strips[(*task + 1) % strips.parts()].size)});
      epilogue.complete(block, filters);
    }
  });
}

}  // namespace ingot::cpu
