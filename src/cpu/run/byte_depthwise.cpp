// A depthwise convolution of bytes runs on the f32 kernel, which is exact for sums so small. Each thread
// widens the lines of the input as it comes to them, and keeps them for the rows below.
#include "cpu/kernels/chain.h"
#include "cpu/kernels/window.h"
#include "cpu/run/blocking.h"
#include "cpu/run/epilogue.h"
#include "cpu/run/geometry.h"
#include "cpu/run/kernels.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

// The lines that were widened last. The padding's value is taken off them, so the padding counts as zero.
class WidenedLines {
 public:
  WidenedLines(const ByteDepthwiseConfig& config, int64_t count, int64_t line_elements, Scratch& scratch)
      : fill_(static_cast<float>(config.fill)), lines_(scratch.take_span<Line>(count)) {
    for (Line& line : lines_) line = {.data = scratch.take<float>(line_elements)};
  }

  // The lines that are asked for from here on stay valid until the next call.
  void start_row() { ++row_; }

  const float* find(const Tile& source, TileSize size) {
    Line* line = lines_.data();
    for (Line& other : lines_) {
      if (other.source == source.data && other.size.rows == size.rows && other.size.columns == size.columns) {
        other.last_row = row_;
        return other.data;
      }
      if (other.last_row < line->last_row) line = &other;
    }
    *line = {line->data, source.data, size, row_};
    static constexpr Link kLinks[] = {Link::load_u8, Link::to_f32, Link::subtract, Link::store};
    const Tile arguments[] = {source, tile_of(&fill_, 0, 0), tile_of(line->data, size.columns)};
    const bool is_one_run = source.row_stride == size.columns;
    run_chain({kLinks, arguments, is_one_run ? 1 : size.rows, size.columns * (is_one_run ? size.rows : 1)});
    return line->data;
  }

 private:
  struct Line {
    float* data = nullptr;
    const std::byte* source = nullptr;
    TileSize size{};
    int64_t last_row = 0;
  };

  float fill_;
  std::span<Line> lines_;
  int64_t row_ = 0;
};

}  // namespace

void run_byte_depthwise(const Call& call) {
  constexpr int64_t kLineElements = 2048;  // A few lines of this size stay in the first-level cache.
  const auto& config = call.config<ByteDepthwiseConfig>();
  const GeometryOf<std::uint8_t> geometry(call, config.window);
  const WindowAxis& x = geometry.x;
  const int64_t channels = config.channels;
  const int64_t rows = geometry.output_rows();
  const int64_t line_count = geometry.z.size * geometry.y.size;

  const int64_t widest = std::max(kStripWidth, kLineElements / (x.output_size * x.stride));
  const Split slabs = Split::at_most(channels, widest, kStripWidth);
  const Split runs =
      Split::at_most(x.output_size, std::max<int64_t>(1, kLineElements / (slabs.longest() * x.stride)), 8);
  const auto span_of = [&](int64_t outputs) {
    return (outputs - 1) * x.stride + (x.size - 1) * x.dilation + 1;
  };
  const int64_t work = geometry.output_pixels() * (geometry.taps() + 8) * panels_in(channels);

  // A thread's tasks go down the rows, in bands, so that it tends to read what it wrote in the step before.
  const Split bands(rows, call.team().threads());
  const int64_t tasks_per_band = slabs.parts() * runs.parts() * bands.longest();
  call.team().run(bands.parts() * tasks_per_band, work, [&](Tasks& tasks) {
    Scratch scratch;
    Epilogue epilogue(call, config.epilogue, scratch, {runs.longest(), slabs.longest()});
    const int64_t longest_line = std::min(span_of(runs.longest()), x.input_size);
    WidenedLines widened(config, line_count + 1, longest_line * slabs.longest(), scratch);
    auto* lines = scratch.take<WindowLine>(line_count);
    while (const auto task = tasks.next()) {
      const Range band = bands[*task / tasks_per_band];
      const int64_t row = band.first + *task % bands.longest();
      if (row >= band.end()) continue;
      const int64_t place = *task % tasks_per_band / bands.longest();
      const Range slab = slabs[place / runs.parts()];
      const Range run = runs[place % runs.parts()];
      const int64_t first = std::clamp<int64_t>(x.source(run.first), 0, x.input_size);
      const int64_t end = std::clamp(x.source(run.first) + span_of(run.size), first, x.input_size);

      int64_t count = 0;
      widened.start_row();
      geometry.for_each_line(row, [&](const std::uint8_t* input, int64_t line) {
        if (input == nullptr) return;
        const Tile source = tile_of(input + first * x.input_stride + slab.first, x.input_stride);
        lines[count++] = {widened.find(source, {end - first, slab.size}),
                          call.pointer(config.weights) + line * x.size * channels + slab.first};
      });

      const Range pixels{row * x.output_size + run.first, run.size};
      Destination destination = epilogue.destination(pixels.first, slab.first);
      if (config.fill_sums) destination.bias = call.pointer(config.fill_sums) + slab.first;
      convolve_depthwise({.lines = lines,
                          .line_count = count,
                          .size = x.size,
                          .stride = x.stride,
                          .dilation = x.dilation,
                          .first_input = x.source(run.first) - first,
                          .input_width = end - first,
                          .pixel_stride = slab.size,
                          .weight_stride = channels,
                          .outputs = run.size,
                          .channels = slab.size,
                          .destination = destination});
      epilogue.complete(pixels, slab);
    }
  });
}

}  // namespace ingot::cpu
