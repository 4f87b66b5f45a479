#include "cpu/run/window_table.h"

#include <bit>
#include <utility>

namespace ingot::cpu {
namespace {

using std::int64_t;

// Of some consecutive output pixels, at most so many have a window that reaches past the end of a line.
int64_t most_at_edges(const WindowAxis& x, int64_t pixels) {
  const int64_t beyond = x.source(x.output_size - 1, x.size) - x.input_size;
  const int64_t per_row = ceil_div(std::max<int64_t>(x.pad_begin, 0), x.stride) +
                          ceil_div(std::max<int64_t>(beyond, 0), x.stride);
  return std::min(pixels, (pixels / x.output_size + 2) * per_row);
}

}  // namespace

WindowTable::WindowTable(const Geometry& geometry, const ConvConfig& conv, int64_t most_pixels,
                         Scratch& scratch)
    : geometry_(geometry),
      channels_(conv.channels),
      joined_(conv.joins_lines != 0 ? geometry.x.size : 1),
      table_(scratch.take<const float*>(taps() * most_pixels)),
      padding_(scratch.take<float>(conv.groups * depth())),
      edges_(
          scratch.take<float>(joined_ > 1 ? most_at_edges(geometry.x, most_pixels) * taps() * depth() : 0)) {
  std::fill_n(padding_, conv.groups * depth(), std::bit_cast<float>(conv.fill_bits));
}

const float* const* WindowTable::find(Range pixels) {
  if (std::exchange(first_pixel_, pixels.first) == pixels.first) return table_;
  next_edge_ = edges_;
  const int64_t width = geometry_.x.output_size;
  const int64_t taps_per_line = geometry_.x.size / joined_;
  for (int64_t pixel = pixels.first; pixel < pixels.end();) {
    const Range columns{pixel % width, std::min(width - pixel % width, pixels.end() - pixel)};
    const float** addresses = table_ + (pixel - pixels.first);
    geometry_.for_each_line(pixel / width, [&](const float* input_row, int64_t /*line*/) {
      for (int64_t tap = 0; tap < taps_per_line; ++tap, addresses += pixels.size) {
        if (input_row == nullptr) {
          std::fill_n(addresses, columns.size, padding_);
        } else if (joined_ > 1) {
          find_line(input_row, columns, addresses);
        } else {
          find_tap(input_row, tap, columns, addresses);
        }
      }
    });
    pixel += columns.size;
  }
  return table_;
}

void WindowTable::find_tap(const float* input_row, int64_t tap, Range columns,
                           const float** addresses) const {
  const WindowAxis x = geometry_.x;
  int64_t position = x.source(columns.first, tap);
  for (int64_t i = 0; i < columns.size; ++i, position += x.stride) {
    addresses[i] = x.holds(position) ? input_row + position * x.input_stride : padding_;
  }
}

void WindowTable::find_line(const float* input_row, Range columns, const float** addresses) {
  const WindowAxis x = geometry_.x;
  int64_t position = x.source(columns.first);
  for (int64_t i = 0; i < columns.size; ++i, position += x.stride) {
    const bool is_inside = position >= 0 && position + x.size <= x.input_size;
    addresses[i] = is_inside ? input_row + position * x.input_stride : copy_edge(input_row, position);
  }
}

// A line of a window that is partly padding.
const float* WindowTable::copy_edge(const float* input_row, int64_t position) {
  float* edge = std::exchange(next_edge_, next_edge_ + depth());
  std::copy_n(padding_, depth(), edge);
  const int64_t first = std::max<int64_t>(position, 0);
  const int64_t end = std::min(position + joined_, geometry_.x.input_size);
  if (first < end)
    std::copy_n(input_row + first * channels_, (end - first) * channels_,
                edge + (first - position) * channels_);
  return edge;
}

}  // namespace ingot::cpu
