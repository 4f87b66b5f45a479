#include "cuda/families/region_schedule.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/math.h"
#include "cuda/codegen/expression.h"

namespace ingot::cuda {
namespace {

int power_of_two_above(std::int64_t value, int least, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(value, least, most))));
}

// The input that most of the traffic comes from, or the output if there is none.
size_t largest_input(std::span<const Operand> operands, size_t results) {
  size_t best = operands.size() - 1;
  double best_bytes = 0;
  for (size_t i = 0; i + results < operands.size(); ++i) {
    const Layout& layout = operands[i].layout;
    auto bytes = static_cast<double>(operands[i].is_iota ? 0 : size_of(operands[i].dtype));
    for (int axis = 0; axis < layout.rank(); ++axis) {
      if (layout.strides[axis] != 0)
        bytes *= static_cast<double>(std::max<std::int64_t>(layout.shape[axis].typical(), 2));
    }
    if (bytes <= best_bytes) continue;
    best = i;
    best_bytes = bytes;
  }
  return best;
}

class Scheduler {
 public:
  Scheduler(const Map& map, std::span<const Operand> operands, const Target& target)
      : map_(map), operands_(operands), target_(target), lead_(largest_input(operands, map.stores.size())) {
    order_axes();
    merge_axes();
  }

  RegionSchedule schedule(bool wide, bool may_guard) const {
    RegionSchedule result{.axes = axes_, .vector_axis = vector_axis_, .wide = wide};
    choose_lanes(result, may_guard);
    if (!wide) result.guard = result.guard * fits_in_int();
    map_.reduced_axes.empty() ? deal_points(result) : deal_rows(result);
    return result;
  }

  Dim fits_in_int() const {
    // Their sum bounds each, and is one condition to evaluate.
    Dim total = product(map_.shape);
    for (const Operand& operand : operands_) {
      for (int axis = 0; axis < operand.layout.rank(); ++axis) {
        const Dim& stride = operand.layout.strides[axis];
        total = total + operand.layout.shape[axis] * max(stride, -stride);
      }
      if (operand.is_iota) total = total + operand.layout.offset;
    }
    return is_less(total, std::numeric_limits<int>::max() - (1 << 20));
  }

 private:
  RegionAxis axis_at(int axis) const {
    RegionAxis result{
        map_.shape[axis], {}, std::count(map_.reduced_axes.begin(), map_.reduced_axes.end(), axis) > 0};
    for (const Operand& operand : operands_) result.strides.push_back(operand.layout.strides[axis]);
    return result;
  }

  // Kept axes in the output's order, then reduced ones in the leading input's; the vector axis last of its
  // kind.
  void order_axes() {
    const int rank = static_cast<int>(map_.shape.size());
    for (const bool reduced : {false, true}) {
      for (const int axis : operands_[reduced ? lead_ : operands_.size() - 1].layout.order()) {
        if (axis < rank && axis_at(axis).reduced == reduced && map_.shape[axis] != 1)
          axes_.push_back(axis_at(axis));
      }
      if (!reduced && axes_.empty()) axes_.push_back({1, Dims(operands_.size()), false});
    }
    if (!map_.reduced_axes.empty() && !axes_.back().reduced)
      axes_.push_back({1, Dims(operands_.size()), true});

    const auto kept_end =
        std::find_if(axes_.begin(), axes_.end(), [](const RegionAxis& axis) { return axis.reduced; });
    const auto contiguous = std::find_if(axes_.begin(), axes_.end(),
                                         [&](const RegionAxis& axis) { return axis.strides[lead_] == 1; });
    along_rows_ = contiguous != axes_.end() && contiguous->reduced;
    if (contiguous != axes_.end() && !map_.reduced_axes.empty()) {
      std::rotate(contiguous, contiguous + 1, along_rows_ ? axes_.end() : kept_end);
    }
  }

  void merge_axes() {
    for (size_t inner = axes_.size(); inner-- > 1;) {
      RegionAxis& outer = axes_[inner - 1];
      bool nests = outer.reduced == axes_[inner].reduced;
      for (size_t i = 0; nests && i < operands_.size(); ++i)
        nests = outer.strides[i] == axes_[inner].strides[i] * axes_[inner].size;
      if (!nests) continue;
      outer = {outer.size * axes_[inner].size, axes_[inner].strides, outer.reduced};
      axes_.erase(axes_.begin() + static_cast<std::ptrdiff_t>(inner));
    }
    const auto kept =
        std::count_if(axes_.begin(), axes_.end(), [](const RegionAxis& axis) { return !axis.reduced; });
    vector_axis_ = static_cast<int>(along_rows_ ? std::ssize(axes_) : kept) - 1;

    // A transposition: lanes follow the output, and neighbouring threads the input.
    const auto contiguous = std::find_if(axes_.begin(), axes_.end() - 1,
                                         [&](const RegionAxis& axis) { return axis.strides[lead_] == 1; });
    const bool transposes =
        map_.reduced_axes.empty() && contiguous != axes_.end() - 1 && axes_.back().strides[lead_] != 0;
    if (transposes && contiguous->size.typical() >= 16) {
      std::rotate(contiguous, contiguous + 1, axes_.end());
      --vector_axis_;
    }
  }

  Dim is_aligned(size_t operand, int lanes) const {
    const Layout& layout = operands_[operand].layout;
    Dims others(layout.strides.begin() + std::ssize(map_.shape), layout.strides.end());
    for (int axis = 0; axis < std::ssize(axes_); ++axis) {
      if (axis != vector_axis_) others.push_back(axes_[axis].strides[operand]);
    }
    return is_vector_aligned(operands_[operand].dtype, lanes, layout.offset, others);
  }

  void choose_lanes(RegionSchedule& result, bool may_guard) const {
    // Whatever holds at the typical sizes is guarded for.
    const auto accept = [&](const Dim& condition) {
      const bool holds = may_guard ? condition.typical() != 0 : provably(condition);
      if (holds) result.guard = result.guard * condition;
      return holds;
    };
    RegionAxis& axis = result.axes[vector_axis_];
    size_t narrowest = size_of(operands_.back().dtype);
    size_t widest = narrowest;
    for (size_t i = 0; i < operands_.size(); ++i) {
      if (axis.strides[i] != 1 || operands_[i].is_iota) continue;
      narrowest = std::min(narrowest, size_of(operands_[i].dtype));
      widest = std::max(widest, size_of(operands_[i].dtype));
    }
    result.lanes = static_cast<int>(std::min({size_t{8}, 16 / narrowest, 32 / widest}));
    while (result.lanes > 1 && !accept(is_multiple(axis.size, result.lanes))) result.lanes /= 2;
    axis.size = floor_div(axis.size, result.lanes);
    for (size_t i = 0; i < operands_.size(); ++i) {
      result.is_packed.push_back(axis.strides[i] == 1 && !operands_[i].is_iota &&
                                 accept(is_aligned(i, result.lanes)));
    }
  }

  // The bytes that a thread would load for each lane, and that are the same all along that axis.
  size_t bytes_shared_along(const RegionAxis& axis) const {
    size_t bytes = 0;
    for (size_t i = 0; i < operands_.size(); ++i) {
      if (axis.strides[i] == 0 && axes_[vector_axis_].strides[i] != 0) bytes += size_of(operands_[i].dtype);
    }
    return bytes;
  }

  // Where operands are the same along an axis, as a channel's scale is for all pixels and a rotary table for
  // all heads, a thread takes several positions of that axis as its steps, and loads those operands once.
  void share_between_rows(RegionSchedule& result) const {
    constexpr int kSteps = 4;
    const std::int64_t enough_threads = 1024 * std::int64_t{target_.processors};
    if (vector_axis_ + 1 != std::ssize(result.axes) || map_.program.has_gather() ||
        result.rows().typical() < kSteps * enough_threads / 2)
      return;

    RegionAxis* rows = nullptr;
    size_t most_bytes = 0;
    for (int axis = vector_axis_; axis-- > 0;) {
      const size_t bytes = bytes_shared_along(result.axes[axis]);
      if (bytes <= most_bytes || !provably(is_multiple(result.axes[axis].size, kSteps))) continue;
      rows = &result.axes[axis];
      most_bytes = bytes;
    }
    if (rows == nullptr) return;

    rows->size = floor_div(rows->size, kSteps);
    RegionAxis steps{kSteps, rows->strides, true};
    for (Dim& stride : steps.strides) stride = stride * rows->size;
    result.axes.push_back(std::move(steps));
    result.kept_steps = kSteps;
  }

  void deal_points(RegionSchedule& result) const {
    share_between_rows(result);
    result.threads = result.rows().typical() < 256 * std::int64_t{target_.processors} ? 128 : 256;
  }

  void deal_rows(RegionSchedule& result) const {
    constexpr int kMostThreads = 512;
    constexpr int kMostKept = 32;
    const std::int64_t rows = std::max<std::int64_t>(result.rows().typical(), 1);
    // A row whose length is not known is taken to be long.
    const std::int64_t steps =
        std::max<std::int64_t>(result.steps().typical(), result.steps().is_constant() ? 1 : 128);
    const std::int64_t enough_threads = 1024 * std::int64_t{target_.processors};
    if (along_rows_) {
      result.members = power_of_two_above(ceil_div(steps, 4),
                                          static_cast<int>(std::min<std::int64_t>(steps, 8)), kMostThreads);
    } else if (steps > 32 || (steps > 9 && rows < 1024)) {
      result.members = power_of_two_above(std::min(ceil_div(steps, 4), ceil_div(enough_threads, rows)), 1,
                                          kMostThreads / 2);
      // Neighbouring rows need only fill a line of the cache. More would leave more to combine between warps.
      constexpr int kLineBytes = 128;
      const int in_line = kLineBytes / (result.lanes * static_cast<int>(size_of(operands_[lead_].dtype)));
      const int widest = std::min(std::clamp(in_line, 2, 32), kMostThreads / result.members);
      if (result.members > 1) result.member_stride = power_of_two_above(rows / target_.processors, 2, widest);
    }
    const bool is_large = rows * result.members >= enough_threads / 4;
    result.threads = std::max(result.members * result.member_stride, is_large ? 256 : 64);

    if (!result.steps().is_constant() || map_.one_per_row()) return;
    const std::int64_t own_steps =
        std::max<std::int64_t>(ceil_div(result.steps().value(), result.members), 1);
    if (own_steps * result.lanes <= kMostKept) result.kept_steps = static_cast<int>(own_steps);
  }

  const Map& map_;
  std::span<const Operand> operands_;
  const Target& target_;
  size_t lead_;
  std::vector<RegionAxis> axes_;
  int vector_axis_ = 0;
  bool along_rows_ = false;  // Whether the vector axis is a reduced one.
};

Dim count_of(const std::vector<RegionAxis>& axes, bool reduced) {
  Dim count = 1;
  for (const RegionAxis& axis : axes) count = axis.reduced == reduced ? count * axis.size : count;
  return count;
}

}  // namespace

Dim RegionSchedule::rows() const { return count_of(axes, false); }
Dim RegionSchedule::steps() const { return count_of(axes, true); }
Dim RegionSchedule::blocks() const { return ceil_div(rows(), Dim(threads / members)); }

std::vector<RegionSchedule> schedule_region(const Map& map, std::span<const Operand> operands,
                                            const Target& target) {
  const Scheduler scheduler(map, operands, target);
  std::vector<RegionSchedule> schedules{scheduler.schedule(scheduler.fits_in_int().typical() == 0, true)};
  if (!provably(schedules[0].guard)) schedules.push_back(scheduler.schedule(true, false));
  return schedules;
}

}  // namespace ingot::cuda
