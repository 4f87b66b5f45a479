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
    Epilogue epilogue(call, config.epilogue, scratch, {runs.longest(), slabs.longest()});
    auto* lines = scratch.take<WindowLine>(geometry.z.size * geometry.y.size);
    while (const auto task = tasks.next()) {
      const Range slab = slabs[*task / tasks_per_slab];
      const int64_t row = *task % tasks_per_slab / runs.parts();
      const Range run = runs[*task % runs.parts()];
      const Range pixels{row * x.output_size + run.first, run.size};
      int64_t line_count = 0;
      geometry.for_each_line(row, [&](const float* input, int64_t line) {
        if (input == nullptr) return;
        lines[line_count++] = {input + slab.first, weights != nullptr
                                                       ? weights + line * x.size * channels + slab.first
                                                       : nullptr};
      });
      kernel({.lines = lines,
              .line_count = line_count,
              .size = x.size,
              .stride = x.stride,
              .dilation = x.dilation,
              .first_input = x.source(run.first),
              .input_width = x.input_size,
              .pixel_stride = x.input_stride,
              .weight_stride = channels,
              .outputs = run.size,
              .channels = slab.size,
              .destination = epilogue.destination(pixels.first, slab.first)});
      epilogue.complete(pixels, slab);
    }
  });
}

}  // namespace ingot::cpu
