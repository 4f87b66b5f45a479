#include "cpu/run/tiling.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace ingot::cpu {
namespace {

using std::int64_t;

// A reduced row up to this long is taken whole: spilling to the second-level cache is cheaper than computing
// its elements once for each reduction.
constexpr int64_t kLongestWholeRow = 8192;
// Columns fewer than this leave most of a vector empty.
constexpr int64_t kFewColumns = 6;
// Rows this long use whole cache lines, however far apart they lie.
constexpr int64_t kLineColumns = 16;
// A tile of so few elements takes longer to interpret than to compute.
constexpr int64_t kSmallTile = 256;

class Planner {
 public:
  Planner(const Call& call, const MapConfig& map, Scratch& scratch)
      : operands_(call[map.operands]),
        has_reduction_(map.reduced_axes.count > 0),
        gathers_(std::ranges::count(call[map.program.code], Action::gather, &Bytecode::action) > 0) {
    const auto operand_count = static_cast<int64_t>(operands_.size());
    const int rank = map.shape.count;
    axes_ = scratch.take<Axis>(rank + 2);
    auto* strides = scratch.take<int64_t>((rank + 1) * operand_count);
    no_strides_ = strides;
    std::fill_n(strides, operand_count, 0);

    const std::span<const std::int32_t> reduced = call[map.reduced_axes];
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t size = call[map.shape[axis]];
      if (size == 1) continue;
      strides += operand_count;
      for (int i = 0; i < operand_count; ++i) strides[i] = call[operands_[i].strides[axis]];
      axes_[count_++] = {size, strides, std::find(reduced.begin(), reduced.end(), axis) != reduced.end(), 1};
    }
  }

  Tiling plan() {
    sort_axes();
    merge_axes();
    if (count_ == 0) add_unit_axis(false);
    if (has_reduction_ && find_innermost(true) < 0) add_unit_axis(true);
    if (count_ == 1) add_unit_axis(false);
    const bool transposes = choose_tile_axes();
    choose_tile_size(transposes);
    return {{axes_, static_cast<std::size_t>(count_)}};
  }

 private:
  Axis& rows() const { return axes_[count_ - 2]; }
  Axis& columns() const { return axes_[count_ - 1]; }

  // The operand whose order in memory the loops follow: that which varies along most axes.
  std::size_t leading_operand() const {
    std::size_t leader = operands_.size() - 1;
    int64_t most = -1;
    for (std::size_t i = operands_.size(); i-- > 0;) {
      if (!operands_[i].address) continue;
      const int64_t varying =
          std::count_if(axes_, axes_ + count_, [&](const Axis& a) { return a.strides[i] != 0; });
      if (varying > most) {
        most = varying;
        leader = i;
      }
    }
    return leader;
  }

  void sort_axes() {
    if (count_ < 2) return;
    const std::size_t leader = leading_operand();
    const auto distance = [&](const Axis& axis) {
      return axis.strides[leader] == 0 ? std::numeric_limits<int64_t>::max() : std::abs(axis.strides[leader]);
    };
    // An insertion sort, since std::stable_sort allocates.
    for (int i = 1; i < count_; ++i) {
      for (int j = i; j > 0 && distance(axes_[j - 1]) < distance(axes_[j]); --j)
        std::swap(axes_[j - 1], axes_[j]);
    }
  }

  bool nest(const Axis& outer, const Axis& inner) const {
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (outer.strides[i] != inner.strides[i] * inner.size) return false;
    }
    return outer.is_reduced == inner.is_reduced;
  }

  void merge_axes() {
    int kept = 0;
    for (int i = 0; i < count_; ++i) {
      Axis axis = axes_[i];
      if (kept > 0 && nest(axes_[kept - 1], axis)) axis.size *= axes_[--kept].size;
      axes_[kept++] = axis;
    }
    count_ = kept;
  }

  void add_unit_axis(bool is_reduced) {
    std::copy_backward(axes_, axes_ + count_, axes_ + count_ + 1);
    axes_[0] = {1, no_strides_, is_reduced, 1};
    ++count_;
  }

  int find_innermost(bool reduced) const {
    int axis = count_ - 1;
    while (axis >= 0 && axes_[axis].is_reduced != reduced) --axis;
    return axis;
  }

  // An axis along which some operand is contiguous that is scattered along the columns; or -1.
  int find_transposed() const {
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (!operands_[i].address || std::abs(columns().strides[i]) <= 1) continue;
      for (int axis = 0; axis < count_ - 1; ++axis) {
        if (axes_[axis].strides[i] == 1) return axis;
      }
    }
    return -1;
  }

  // The innermost axis that gives a tile a fair size, or else the longest.
  int find_long_axis() const {
    int longest = count_ - 2;
    for (int axis = longest; axis >= 0 && axes_[longest].size * columns().size <= kSmallTile; --axis) {
      if (axes_[axis].size > axes_[longest].size) longest = axis;
    }
    return longest;
  }

  void make_rows(int axis) { std::rotate(axes_ + axis, axes_ + axis + 1, axes_ + count_ - 1); }

  // Returns whether an operand is transposed within the tile.
  bool choose_tile_axes() {
    bool transposes = false;
    if (has_reduction_ && !columns().is_reduced) {
      make_rows(find_innermost(true));
    } else if (const int axis = find_transposed(); axis >= 0) {
      make_rows(axis);
      transposes = true;
    } else if (rows().size * columns().size <= kSmallTile &&
               (columns().size >= kLineColumns || rows().size < kFewColumns)) {
      make_rows(find_long_axis());
    }
    if (columns().size < kFewColumns && rows().size > 2 * columns().size) std::swap(rows(), columns());
    return transposes;
  }

  bool has_column_positions() const {
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if ((gathers_ || !operands_[i].address) && columns().strides[i] != 0 && rows().strides[i] == 0)
        return true;
    }
    return false;
  }

  int64_t elements() const {
    int64_t count = 1;
    for (int axis = 0; axis < count_; ++axis) count *= axes_[axis].size;
    return count;
  }

  void choose_tile_size(bool transposes) {
    constexpr int64_t kFewestColumns = 64;  // Whole cache lines, and enough to repay the loop over rows.
    int64_t most_columns = kTileElements;
    if (columns().is_reduced) {
      if (columns().size <= kLongestWholeRow) most_columns = kLongestWholeRow;
    } else if (transposes || rows().is_reduced) {
      const int64_t beside_all_rows = kTileElements / std::max<int64_t>(rows().size, 1);
      most_columns = std::max(kFewestColumns, beside_all_rows / kFewestColumns * kFewestColumns);
      // A row that takes several tiles anyway is read in long runs.
      if (!transposes && beside_all_rows < kFewestColumns) most_columns = 4 * kFewestColumns;
    }
    // Positions along the columns serve all the rows of a tile, so a large map has more.
    constexpr int64_t kTallTile = 4 * kTileElements;
    const bool is_tall =
        !has_reduction_ && !transposes && has_column_positions() && elements() > 16 * kTallTile;
    columns().tile = std::clamp<int64_t>(columns().size, 1, most_columns);
    rows().tile =
        std::max<int64_t>(1, std::min(rows().size, (is_tall ? kTallTile : kTileElements) / columns().tile));
  }

  std::span<const TensorRef> operands_;
  bool has_reduction_;
  bool gathers_;
  const int64_t* no_strides_ = nullptr;
  Axis* axes_ = nullptr;
  int count_ = 0;
};

}  // namespace

int64_t Tiling::tiles(bool reduced) const {
  int64_t count = 1;
  for (const Axis& axis : axes) {
    if (axis.is_reduced == reduced) count *= axis.tiles();
  }
  return count;
}

Tiling choose_tiling(const Call& call, const MapConfig& map, Scratch& scratch) {
  return Planner(call, map, scratch).plan();
}

}  // namespace ingot::cpu
