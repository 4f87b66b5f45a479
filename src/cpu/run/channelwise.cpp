#include "cpu/kernels/window.h"
#include "cpu/run/blocking.h"
#include "cpu/run/epilogue.h"
#include "cpu/run/geometry.h"
#include "cpu/run/kernels.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

auto kernel_for(ChannelwiseConfig::Kind kind) {
  if (kind == ChannelwiseConfig::Kind::convolution) return convolve_depthwise;
  return kind == ChannelwiseConfig::Kind::max ? pool_max : pool_sum;
}

// Returns how many it found. `weights` may be null.
int64_t find_lines(const Geometry& geometry, const OutputRow& row, int64_t channel, const float* weights,
                   int64_t channels, WindowLine* lines) {
  int64_t count = 0;
  for (int64_t z = 0; z < geometry.z.size; ++z) {
    for (int64_t y = 0; y < geometry.y.size; ++y) {
      const float* input = geometry.input_row(row, z, y);
      if (input == nullptr) continue;
      const int64_t first_tap = (z * geometry.y.size + y) * geometry.x.size;
      lines[count++] = {input + channel,
                        weights != nullptr ? weights + first_tap * channels + channel : nullptr};
    }
  }
  return count;
}

}  // namespace

void run_channelwise(const Call& call) {
  constexpr int64_t kLongestRun = 512;
  constexpr int64_t kMostChannels = 4096;
  const auto& config = call.config<ChannelwiseConfig>();
  const Geometry geometry(call, config.window);
  const WindowAxis& x = geometry.x;
  const int64_t channels = call[config.channels];
  const float* weights = config.weights ? call.pointer(config.weights) : nullptr;
  const auto kernel = kernel_for(config.kind);

  const Split runs = Split::at_most(x.output_size, kLongestRun, 8);
  const int64_t tasks_per_slab = geometry.output_rows() * runs.parts();
  const Split slabs = Split::balanced(channels, kStripWidth, kMostChannels, kPanelWidth, tasks_per_slab,
                                      call.team().threads());
  const int64_t work = geometry.output_pixels() * (geometry.taps() + 4) * panels_in(channels);

  call.team().run(slabs.parts() * tasks_per_slab, work, [&](Tasks& tasks) {
    Scratch scratch;
    Epilogue epilogue(call, config.epilogue, scratch);
    auto* lines = scratch.take<WindowLine>(geometry.z.size * geometry.y.size);
    while (const auto task = tasks.next()) {
      const Range slab = slabs[*task / tasks_per_slab];
      const int64_t row = *task % tasks_per_slab / runs.parts();
      const Range run = runs[*task % runs.parts()];
      const Range pixels{row * x.output_size + run.first, run.size};
      kernel(
          {.lines = lines,
           .line_count = find_lines(geometry, geometry.output_row(row), slab.first, weights, channels, lines),
           .size = x.size,
           .stride = x.stride,
           .dilation = x.dilation,
           .first_input = x.source(run.first),
           .input_width = x.input_size,
           .pixel_stride = x.input_stride,
           .weight_stride = channels,
           .outputs = run.size,
           .channels = slab.size,
           .destination = epilogue.destination().at(pixels.first, slab.first)});
      epilogue.complete(pixels, slab);
    }
  });
}

}  // namespace ingot::cpu
