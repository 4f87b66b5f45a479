#include <algorithm>
#include <array>

#include "cpu/kernels/weighted_rows.h"
#include "cpu/run/kernels.h"
#include "cpu/run/scratch.h"
#include "cpu/run/split.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

// One thread's walk over the points of a Blend.
class Blender {
 public:
  Blender(const Call& call, const BlendConfig& config, Scratch& scratch)
      : axes_(scratch.take_span<TableAxis>(config.sizes.count)),
        table_(call.pointer(config.table)),
        output_(call.pointer(config.output)),
        points_(call[config.points]),
        channels_(call[config.channels]) {
    int64_t first_tap = 0;
    for (int i = 0; i < config.sizes.count; ++i) {
      axes_[i] = {.positions = call.pointer<std::int32_t>(config.positions) + first_tap * points_,
                  .weights = call.pointer(config.weights) + first_tap * points_,
                  .taps = call[config.taps[i]],
                  .size = call[config.sizes[i]]};
      first_tap += axes_[i].taps;
    }
  }

  void blend(int64_t point) {
    point_ = point;
    has_sums_ = false;
    add_taps(axes_.data(), 0, 1);
    flush();
  }

 private:
  struct TableAxis {
    const std::int32_t* positions;
    const float* weights;
    int64_t taps;
    int64_t size;
  };

  // All combinations of the taps of this axis and those after it.
  void add_taps(const TableAxis* axis, int64_t row, float weight) {
    const bool is_last = axis == &axes_.back();
    for (int64_t tap = 0, at = point_; tap < axis->taps; ++tap, at += points_) {
      const int64_t position = axis->positions[at];
      if (position < 0 || position >= axis->size) continue;
      if (!is_last) {
        add_taps(axis + 1, row * axis->size + position, weight * axis->weights[at]);
        continue;
      }
      if (count_ == rows_.size()) flush();
      rows_[count_++] = {table_ + (row * axis->size + position) * channels_, weight * axis->weights[at]};
    }
  }

  void flush() {
    sum_weighted_rows({rows_.data(), count_}, channels_, output_ + point_ * channels_, has_sums_);
    has_sums_ = true;
    count_ = 0;
  }

  std::span<TableAxis> axes_;
  const float* table_;
  float* output_;
  int64_t points_;
  int64_t channels_;
  int64_t point_ = 0;
  bool has_sums_ = false;
  std::array<WeightedRow, 32> rows_{};
  std::size_t count_ = 0;
};

}  // namespace

void run_blend(const Call& call) {
  constexpr int64_t kPointsPerTask = 32;
  constexpr int64_t kWorkPerTap = 4;
  const auto& config = call.config<BlendConfig>();
  const int64_t points = call[config.points];
  const Split runs = Split::at_most(points, kPointsPerTask);
  const int64_t work = points * call.product(config.taps) * (vectors_in(call[config.channels]) + kWorkPerTap);
  call.team().run(runs.parts(), work, [&](Tasks& tasks) {
    Scratch scratch;
    Blender blender(call, config, scratch);
    while (const auto task = tasks.next()) {
      const Range run = runs[*task];
      for (int64_t point = run.first; point < run.end(); ++point) blender.blend(point);
    }
  });
}

}  // namespace ingot::cpu
