#include "cpu/kernels/byte_depthwise.h"

#include <cstring>

#include "cpu/kernels/byte_product.h"
#include "cpu/run/blocking.h"
#include "cpu/run/epilogue.h"
#include "cpu/run/geometry.h"
#include "cpu/run/kernels.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

// The input pixels under some consecutive outputs.
int64_t span_of(const WindowAxis& x, int64_t outputs) {
  return (outputs - 1) * x.stride + (x.size - 1) * x.dilation + 1;
}

// One thread's copy of the input under a part of a row, as stacked words.
class StackedInput {
 public:
  StackedInput(const GeometryOf<std::uint8_t>& geometry, int fill, TileSize largest, Scratch& scratch)
      : geometry_(geometry),
        fill_(fill),
        lines_(scratch.take_span<const std::uint8_t*>(geometry.z.size * geometry.y.size)),
        padding_(scratch.take<std::uint8_t>(largest.columns)),
        words_(scratch.take<float>(stacks() * span_of(geometry.x, largest.rows) *
                                   round_up(largest.columns, kPanelWidth))) {
    std::memset(padding_, fill, largest.columns);
  }

  int64_t stacks() const { return ceil_div(std::ssize(lines_), kBytesPerWord); }

  void move_to_row(int64_t row) {
    geometry_.for_each_line(row, [&](const std::uint8_t* input, int64_t line) { lines_[line] = input; });
  }

  const float* stack(Range outputs, Range channels, int64_t pitch) const {
    const WindowAxis& x = geometry_.x;
    const int64_t origin = x.source(outputs.first);
    const int64_t pixels = span_of(x, outputs.size);
    const int64_t first = std::clamp<int64_t>(-origin, 0, pixels);
    const int64_t end = std::clamp(x.input_size - origin, first, pixels);
    float* words = words_;
    for (int64_t line = 0; line < std::ssize(lines_); line += kBytesPerWord, words += pixels * pitch) {
      if (first > 0) std::memset(words, fill_, first * pitch * kBytesPerWord);
      if (end < pixels) std::memset(words + end * pitch, fill_, (pixels - end) * pitch * kBytesPerWord);
      if (first == end) continue;
      std::array<Tile, kBytesPerWord> sources{};
      const int64_t count = std::min(kBytesPerWord, std::ssize(lines_) - line);
      for (int64_t i = 0; i < count; ++i) {
        const std::uint8_t* input = lines_[line + i];
        sources[i] = input == nullptr ? tile_of(padding_, 0)
                                      : tile_of(input + (origin + first) * x.input_stride + channels.first,
                                                x.input_stride);
      }
      stack_lines(std::span(sources).first(count), end - first, channels.size, pitch, words + first * pitch);
    }
    return words_;
  }

 private:
  const GeometryOf<std::uint8_t>& geometry_;
  int fill_;
  std::span<const std::uint8_t*> lines_;
  std::uint8_t* padding_;
  float* words_;
};

}  // namespace

void run_byte_depthwise(const Call& call) {
  constexpr int64_t kElements = 2048;  // The sums of so many, and their words, stay in the first-level cache.
  constexpr int64_t kRunUnit = 14;
  const auto& config = call.config<ByteDepthwiseConfig>();
  const GeometryOf<std::uint8_t> geometry(call, config.window);
  const WindowAxis& x = geometry.x;
  const Split slabs =
      Split::at_most(config.channels, std::max(kStripWidth, kElements / x.output_size), kStripWidth);
  const Split runs =
      Split::at_most(x.output_size, std::max(kRunUnit, kElements / slabs.longest() - kRunUnit), kRunUnit);
  const TileSize largest{runs.longest(), slabs.longest()};
  const int64_t work = geometry.output_pixels() * (geometry.taps() + 8) * panels_in(config.channels);

  call.team().run(geometry.output_rows() * slabs.parts(), work, [&](Tasks& tasks) {
    Scratch scratch;
    Epilogue epilogue(call, config.epilogue, scratch, largest);
    StackedInput input(geometry, config.fill, largest, scratch);
    while (const auto task = tasks.next()) {
      const int64_t row = *task / slabs.parts();
      const Range slab = slabs[*task % slabs.parts()];
      const int64_t pitch = round_up(slab.size, kPanelWidth);
      input.move_to_row(row);
      for (int64_t i = 0; i < runs.parts(); ++i) {
        const Range run = runs[i];
        const Range pixels{row * x.output_size + run.first, run.size};
        const Destination to = epilogue.destination(pixels.first, slab.first);
        convolve_stacked({.words = input.stack(run, slab, pitch),
                          .weights = call.pointer(config.weights) + slab.first,
                          .stacks = input.stacks(),
                          .pixels = span_of(x, run.size),
                          .pitch = pitch,
                          .weight_pitch = round_up(config.channels, kPanelWidth),
                          .size = x.size,
                          .stride = x.stride,
                          .dilation = x.dilation,
                          .outputs = run.size,
                          .channels = slab.size,
                          .sums = tile_of(to.data, to.row_stride)});
        epilogue.complete(pixels, slab);
      }
    }
  });
}

}  // namespace ingot::cpu
