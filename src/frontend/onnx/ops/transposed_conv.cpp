// Output position q * stride + r, of phase r, meets only some of the filter's taps. So each phase is an
// ordinary convolution with just those, and no product is with an inserted zero. The phases are concatenated,
// so their kernels write them to their places.
#include "frontend/onnx/ops/transposed_conv.h"

#include <algorithm>
#include <numeric>

#include "base/math.h"
#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {
namespace {

// Phases that share one convolution cost a copy, unless they are neighbours in memory. Up to this many phases
// of an axis, a convolution for each costs less.
constexpr std::int64_t kMostLonePhases = 8;
// Padding parts the phases that read alike in two. With more phases than this, it costs less to crop.
constexpr std::int64_t kMostPaddedPhases = 4;

// Neighbouring phases of one axis that read the same inputs. Each takes the taps after those of the one
// before.
struct Phases {
  std::int64_t first = 0;
  std::int64_t count = 1;
  std::int64_t taps = 0;  // Zero where the filter leaves a gap.
  std::int64_t last_tap = 0;
  std::int64_t first_input = 0;  // What the last tap reads for q = 0.
};

struct PhasedAxis {
  std::int64_t tap_step = 1;    // Between the taps of one phase.
  std::int64_t input_step = 1;  // Between the inputs that they read.
  Dim length;                   // Of each phase.
  Dim offset;                   // Of the result, within the interleaved phases.
  std::vector<Phases> phases;
};

std::vector<Phases> phases_with_taps(const Window& window, int axis, std::int64_t tap_step,
                                     std::int64_t pad) {
  const std::int64_t stride = window.stride[axis];
  std::vector<Phases> phases;
  for (std::int64_t tap = 0; tap < std::min(window.size[axis], tap_step); ++tap) {
    const std::int64_t taps = ceil_div(window.size[axis] - tap, tap_step);
    const std::int64_t last_tap = tap + (taps - 1) * tap_step;
    const Dim reach = last_tap * window.dilation[axis] - pad;
    phases.push_back({.first = floor_mod(reach, stride).value(),
                      .taps = taps,
                      .last_tap = last_tap,
                      .first_input = -floor_div(reach, stride).value()});
  }
  std::ranges::sort(phases, {}, &Phases::first);
  return phases;
}

bool continues(const Phases& run, const Phases& next) {
  return next.first == run.first + run.count && next.last_tap == run.last_tap + run.count &&
         next.taps == run.taps && next.first_input == run.first_input;
}

PhasedAxis divide_into_phases(const Window& window, int axis, const Dim& size, bool joins_phases) {
  const std::int64_t stride = window.stride[axis];
  const std::int64_t common = std::gcd(stride, window.dilation[axis]);
  const bool crops = !window.pad_begin[axis].is_constant() || (joins_phases && stride > kMostPaddedPhases);
  const std::int64_t pad = crops ? 0 : window.pad_begin[axis].value();
  const Dim offset = window.pad_begin[axis] - pad;
  PhasedAxis result{stride / common, window.dilation[axis] / common, ceil_div(offset + size, stride), offset};

  std::int64_t end = 0;
  for (const Phases& next : phases_with_taps(window, axis, result.tap_step, pad)) {
    if (next.first > end) result.phases.push_back({.first = end, .count = next.first - end});
    if (joins_phases && !result.phases.empty() && continues(result.phases.back(), next)) {
      ++result.phases.back().count;
    } else {
      result.phases.push_back(next);
    }
    end = next.first + 1;
  }
  if (end < stride) result.phases.push_back({.first = end, .count = stride - end});
  return result;
}

class PhasedConvolution {
 public:
  PhasedConvolution(Value x, Value bias, std::int64_t groups, Dim filters, std::vector<PhasedAxis> axes)
      : x_(x), bias_(bias), groups_(groups), filters_(std::move(filters)), axes_(std::move(axes)) {}

  // All phases of the axes after those `chosen`, as [batch, filters, (q, phase)...]. The weights are
  // [groups, channels, filters of a group, (taps, phase) of those chosen..., the taps of the others...].
  Value interleave(Value weights, const std::vector<Phases>& chosen) const {
    if (chosen.size() == axes_.size()) return weights ? convolve(weights, chosen) : only_bias(chosen);
    const PhasedAxis& axis = axes_[chosen.size()];
    const int position = 3 + 2 * static_cast<int>(chosen.size());
    Values parts;
    for (const Phases& phases : axis.phases) {
      std::vector<Phases> more = chosen;
      more.push_back(phases);
      const bool has_taps = weights && phases.taps > 0;
      parts.push_back(
          interleave(has_taps ? taps_of(weights, position, phases, axis.tap_step) : Value(), more));
    }
    return concat(std::move(parts), position);
  }

 private:
  // Replaces an axis of the weights with (taps, phase).
  static Value taps_of(Value weights, int axis, const Phases& phases, std::int64_t step) {
    if (phases.count == 1)
      return unsqueeze(slice(weights, axis, phases.last_tap, phases.taps, -step), axis + 1);
    Values taps;
    for (std::int64_t tap = 0; tap < phases.taps; ++tap)
      taps.push_back(slice(weights, axis, phases.last_tap - tap * step, phases.count));
    return stack(taps, axis);
  }

  Dims shape_of(const std::vector<Phases>& chosen) const {
    Dims shape = {x_.dim(0), filters_ * groups_};
    for (std::size_t i = 0; i < axes_.size(); ++i)
      shape.insert(shape.end(), {axes_[i].length, chosen[i].count});
    return shape;
  }

  Value only_bias(const std::vector<Phases>& chosen) const {
    const Dims shape = shape_of(chosen);
    return broadcast_to(bias_ ? align_at(bias_, 1, static_cast<int>(shape.size())) : scalar_like(x_, 0),
                        shape);
  }

  Window window_of(const std::vector<Phases>& chosen) const {
    Window window;
    for (int i = 0; i < std::ssize(axes_); ++i) {
      const std::int64_t reach = (chosen[i].taps - 1) * axes_[i].input_step;
      window.size.push_back(chosen[i].taps);
      window.stride.push_back(1);
      window.dilation.push_back(axes_[i].input_step);
      window.pad_begin.push_back(max(-chosen[i].first_input, 0));
      window.pad_end.push_back(max(axes_[i].length + chosen[i].first_input + reach - x_.dim(i + 2), 0));
    }
    return window;
  }

  Value convolve(Value weights, const std::vector<Phases>& chosen) const {
    const int rank = static_cast<int>(axes_.size());
    Dims counts;
    for (const Phases& phases : chosen) counts.emplace_back(phases.count);

    // -> [(groups, phase..., filters), channels, taps...]
    std::vector<int> order = {0};
    for (int i = 0; i < rank; ++i) order.push_back(4 + 2 * i);
    order.insert(order.end(), {2, 1});
    for (int i = 0; i < rank; ++i) order.push_back(3 + 2 * i);
    Value y = conv(x_, merge_axes(transpose(weights, order), 0, rank + 2), window_of(chosen), groups_);
    if (bias_) {
      const Value by_phase =
          broadcast_to(reshape(bias_, {groups_, 1, filters_}), {groups_, product(counts), filters_});
      y = y + align_at(merge_axes(by_phase, 0, 3), 1, y.rank());
    }
    for (int i = 0; i < rank; ++i) y = slice(y, i + 2, max(chosen[i].first_input, 0), axes_[i].length);

    // [batch, groups, phase..., filters, q...] -> [batch, (groups, filters), (q, phase)...]
    y = split_axis(y, 1, joined(joined({groups_}, counts), {filters_}));
    order = {0, 1, rank + 2};
    for (int i = 0; i < rank; ++i) order.insert(order.end(), {rank + 3 + i, 2 + i});
    return reshape(transpose(y, order), shape_of(chosen));
  }

  Value x_;
  Value bias_;
  std::int64_t groups_;
  Dim filters_;  // Of one group.
  std::vector<PhasedAxis> axes_;
};

}  // namespace

Value transposed_conv(Value x, Value weights, Value bias, const Window& window, std::int64_t groups,
                      const Dims& sizes) {
  const int rank = window.rank();
  std::vector<PhasedAxis> axes;
  Dims shape = {x.dim(0), weights.dim(1) * groups};
  for (int i = 0; i < rank; ++i) {
    const bool are_neighbours = i == rank - 1 && groups == 1;
    axes.push_back(
        divide_into_phases(window, i, sizes[i], are_neighbours || window.stride[i] > kMostLonePhases));
    shape.push_back(axes.back().length * window.stride[i]);
  }
  const PhasedConvolution phased(x, bias, groups, weights.dim(1), axes);
  Value y = reshape(
      phased.interleave(split_axis(weights, 0, {groups, floor_div(weights.dim(0), groups)}), {}), shape);
  for (int i = 0; i < rank; ++i) y = slice(y, i + 2, axes[i].offset, sizes[i]);
  return y;
}

}  // namespace ingot::onnx
