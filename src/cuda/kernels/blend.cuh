// Blend, as ir/ops/blend.h defines it: a thread for some channels of one point.
#pragma once
#include "storage.cuh"

namespace ingot::cuda {

// Axes::size(args, axis) and Axes::taps(args, axis) describe the table's indexed axes.
template <class T, class Axes, class Args>
struct BlendRows {
  static constexpr int kLanes = Args::kLanes;

  // Adds all combinations of the taps from `Axis` on. `tap` is where that axis's first one is found.
  template <int Axis>
  static void add_taps(const Args& args, i64 tap, i64 row, f32 weight, bool is_inside, const T* channels,
                       f32* sums) {
    if constexpr (Axis == Args::kAxes) {
      const auto elements = load<kLanes>(channels + row * args.channels, is_inside);
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) sums[lane] += is_inside ? elements[lane] * weight : 0.f;
    } else {
      const i64 size = Axes::size(args, Axis);
      const int taps = Axes::taps(args, Axis);
      const i64 next_axis = tap + taps * args.points;
      for (int i = 0; i < taps; ++i, tap += args.points) {
        const i64 position = args.positions[tap];
        add_taps<Axis + 1>(args, next_axis, row * size + position, weight * args.weights[tap],
                           is_inside && u64(position) < size, channels, sums);
      }
    }
  }

  static void run(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    const i64 element = thread_index() * kLanes;
    const i64 point = element / Axes::size(args, Args::kAxes);
    if (point >= args.points) return;
    f32 sums[kLanes] = {};
    add_taps<0>(args, point, 0, 1, true, args.table + (element - point * args.channels), sums);
    store<kLanes>(args.output + element, sums);
  }
};

}  // namespace ingot::cuda
