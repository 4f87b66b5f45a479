#pragma once

#include <optional>
#include <span>
#include <vector>

#include "shape/dim.h"

namespace ingot {

// Axes from the outermost in memory to the innermost.
using AxisOrder = std::vector<int>;

AxisOrder row_major(int rank);
AxisOrder channels_last(int rank);  // For [batch, channels, spatial...].
AxisOrder inverse(std::span<const int> order);

// Where a tensor's elements lie: element (i, j, ...) is at offset + i * strides[0] + j * strides[1] + ...
// An axis of constant size 1 always has stride 0.
struct Layout {
  Dims shape;
  Dims strides;
  Dim offset;

  static Layout dense(Dims shape);
  // The innermost axis is padded to a multiple of `pitch_multiple`.
  static Layout dense(Dims shape, std::span<const int> order, int pitch_multiple = 1);

  int rank() const { return static_cast<int>(shape.size()); }
  // Whether the elements follow each other without gaps in that order. Any offset will do.
  bool is_dense(std::span<const int> order) const;
  bool is_dense() const;
  // Whether neighbours along `axis` are neighbours in memory, or there is only one.
  bool is_contiguous(int axis) const;
  // The stride of these axes, outermost first, taken as one; or nothing if they do not nest.
  std::optional<Dim> merged_stride(std::span<const int> axes) const;
  // By falling stride at typical sizes. Broadcast axes keep their place.
  AxisOrder order() const;

  Layout transposed(std::span<const int> order) const;
  Layout broadcast_to(const Dims& new_shape) const;  // Of the same rank.
  Layout sliced(int axis, const Dim& start, const Dim& size, const Dim& step = 1) const;
  // Nothing where strides cannot express it.
  std::optional<Layout> reshaped(const Dims& new_shape) const;

  friend bool operator==(const Layout&, const Layout&) = default;
};

}  // namespace ingot
