#include "shape/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace ingot {
namespace {

Layout normalized(Layout layout) {
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == 1) layout.strides[axis] = 0;
  }
  return layout;
}

// At typical sizes, but none below 2, or a batch of one would hide which axis is outside.
std::int64_t generic_magnitude(const Dim& stride) {
  return std::abs(
      stride.evaluate([](const Symbol& symbol) { return std::max<std::int64_t>(symbol.hints[0].opt, 2); }));
}

}  // namespace

AxisOrder row_major(int rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

AxisOrder channels_last(int rank) {
  AxisOrder order = row_major(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

AxisOrder inverse(std::span<const int> order) {
  AxisOrder result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[order[i]] = static_cast<int>(i);
  return result;
}

Layout Layout::dense(Dims shape) {
  const AxisOrder order = row_major(static_cast<int>(shape.size()));
  return dense(std::move(shape), order);
}

Layout Layout::dense(Dims shape, std::span<const int> order, int pitch_multiple) {
  Dims strides(shape.size());
  Dim stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride = stride * round_up(shape[order[i]], i + 1 == order.size() ? pitch_multiple : 1);
  }
  return normalized({std::move(shape), std::move(strides), 0});
}

bool Layout::is_dense(std::span<const int> order) const { return strides == dense(shape, order).strides; }
bool Layout::is_dense() const { return is_dense(row_major(rank())); }
bool Layout::is_contiguous(int axis) const { return shape[axis] == 1 || strides[axis] == 1; }

std::optional<Dim> Layout::merged_stride(std::span<const int> axes) const {
  std::optional<Dim> inner;
  Dim count = 1;
  for (size_t i = axes.size(); i-- > 0;) {
    if (shape[axes[i]] == 1) continue;
    if (!inner) inner = strides[axes[i]];
    if (strides[axes[i]] != *inner * count) return std::nullopt;
    count = count * shape[axes[i]];
  }
  return inner.value_or(0);
}

AxisOrder Layout::order() const {
  AxisOrder moving;
  for (int axis = 0; axis < rank(); ++axis) {
    if (strides[axis] != 0) moving.push_back(axis);
  }
  AxisOrder sorted = moving;
  std::stable_sort(sorted.begin(), sorted.end(), [&](int a, int b) {
    return generic_magnitude(strides[a]) > generic_magnitude(strides[b]);
  });
  AxisOrder result = row_major(rank());
  for (size_t i = 0; i < moving.size(); ++i) result[moving[i]] = sorted[i];
  return result;
}

Layout Layout::transposed(std::span<const int> order) const {
  Layout result = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    result.shape[axis] = shape[order[axis]];
    result.strides[axis] = strides[order[axis]];
  }
  return result;
}

Layout Layout::broadcast_to(const Dims& new_shape) const {
  Layout result{new_shape, strides, offset};
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == new_shape[axis]) continue;
    const Dim is_one = is_equal(shape[axis], 1);
    if (is_one != is_equal(new_shape[axis], 1)) result.strides[axis] = strides[axis] * (1 - is_one);
  }
  return normalized(std::move(result));
}

Layout Layout::sliced(int axis, const Dim& start, const Dim& size, const Dim& step) const {
  Layout result = *this;
  result.offset = offset + start * strides[axis];
  result.shape[axis] = size;
  result.strides[axis] = strides[axis] * step;
  return normalized(std::move(result));
}

std::optional<Layout> Layout::reshaped(const Dims& new_shape) const {
  Layout result{new_shape, Dims(new_shape.size()), offset};
  if (product(shape) == 0) return result;

  // Hand out each run of nested axes, innermost first, to the new axes that make it up. The outermost
  // run takes all that are left, since the two shapes are known to have as many elements.
  int first = 0;
  while (first < rank() && shape[first] == 1) ++first;
  int next = result.rank() - 1;
  for (int axis = rank() - 1; axis >= first; --axis) {
    if (shape[axis] == 1) continue;
    const Dim& stride = strides[axis];
    Dim run = shape[axis];
    while (axis > first && (shape[axis - 1] == 1 || strides[axis - 1] == stride * run))
      run = run * shape[--axis];
    const bool outermost = axis == first;
    Dim taken = 1;
    for (; next >= 0 && (outermost || taken != run); --next) {
      result.strides[next] = stride * taken;
      taken = taken * new_shape[next];
    }
    if (!outermost && taken != run) return std::nullopt;
  }
  return normalized(std::move(result));
}

}  // namespace ingot
