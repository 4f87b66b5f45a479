// Scatter and Update, as ir/ops/in_place.h defines them. The output already holds the old data. Each gives
// the same bits on every run.
#pragma once
#include "reduce.cuh"
#include "sort_keys.cuh"

namespace ingot::cuda {

// Of the updates that target one row, the last one replaces it. `last` has an element for each row, but only
// those that are targeted are ever touched.
template <class Args>
struct ReplaceRows {
  static i64 target_of(const Args& args, i64 update) {
    launch_dependents();
    wait_for_predecessors();
    return update < args.count && u64(args.targets[update]) < args.rows ? args.targets[update] : -1;
  }

  static void clear(const Args& args) {
    if (const i64 row = target_of(args, thread_index()); row >= 0) args.last[row] = -1;
  }

  static void claim(const Args& args) {
    if (const i64 row = target_of(args, thread_index()); row >= 0) atomicMax(args.last + row, thread_index());
  }

  static void copy(const Args& args) {
    const i64 update = thread_index() / args.width;
    const i64 row = target_of(args, update);
    if (row >= 0 && args.last[row] == update)
      args.output[row * args.width + thread_index() % args.width] = args.updates[thread_index()];
  }
};

// `sorted` lists the updates by their targets. This finds where each row's begin, and where the last one's
// end.
template <class Args>
struct FindUpdates {
  static void run(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    const i64 row = thread_index();
    if (row > args.rows) return;
    int first = 0;
    for (int end = args.count; first < end;) {
      const int middle = first + (end - first) / 2;
      if (args.sorted[middle].key < row) {
        first = middle + 1;
      } else {
        end = middle;
      }
    }
    args.starts[row] = first;
  }
};

// A group of threads has some lanes of one row. Its members take that row's updates in turn.
template <class T, class Combine, class Args>
struct CombineUpdates {
  static constexpr int kLanes = Args::kLanes;
  static constexpr int kMembers = Args::kMembers;
  static constexpr int kEach = 4;  // Loads in flight.

  static void run(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    const i64 element = thread_index() / kMembers * kLanes;
    const int member = threadIdx.x % kMembers;
    const i64 row = element / args.width;
    const bool exists = row < args.rows;
    const i64 first = exists ? args.starts[row] : 0;
    const i64 end = exists ? args.starts[row + 1] : 0;
    const bool owns_row = member == 0 && first < end;

    Lanes<T, kLanes> total;
    const auto old = load<kLanes>(args.output + element, owns_row);
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) total[lane] = owns_row ? old[lane] : Combine::identity();
    const T* column = args.updates + element % args.width;
    for (i64 next = first + member; next < end; next += kEach * kMembers) {
      Packed<T, kLanes> updates[kEach];
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        const i64 at = next + i * kMembers;
        updates[i] = load<kLanes>(column + args.sorted[min(at, end - 1)].position * args.width, at < end);
      }
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) {
          if (next + i * kMembers < end) total[lane] = Combine::apply(total[lane], updates[i][lane]);
        }
      }
    }
    reduce_group<kMembers, 1, Args::kThreads>(total, Combine::identity(), Combine::apply);
    store<kLanes>(args.output + element, total.lane, owns_row);
  }
};

// For many runs of single elements. A warp applies one run's updates in their order, 32 at a time. Lanes that
// share a target all find the same total.
template <class T, class Combine, class Args>
struct CombineRuns {
  static void run(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    if (thread_index() / 32 >= args.runs) return;
    const i64 start = thread_index() / 32 * args.length;
    for (int first = 0; first < args.length; first += 32) {
      const bool exists = first + lane_index() < args.length;
      const i64 given = load<1>(args.targets + start + first + lane_index(), exists)[0];
      const T update = load<1>(args.updates + start + first + lane_index(), exists)[0];
      const int target = exists && u64(given) < args.rows ? given : -1;
      T total = load<1>(args.output + target, target >= 0)[0];
#pragma unroll
      for (int lane = 0; lane < 32; ++lane) {
        const T combined = Combine::apply(total, from_lane(update, lane));
        if (from_lane(target, lane) == target) total = combined;
      }
      __syncwarp();
      store<1>(args.output + target, &total, target >= 0);
      __syncwarp();
    }
  }
};

// A thread for each element of the part.
template <class Args>
struct UpdateSlice {
  static void run(const Args& args) {
    launch_dependents();
    const i64 piece = thread_index() % args.width;
    const i64 row = thread_index() / args.width % args.count;
    const i64 matrix = thread_index() / args.width / args.count;
    const i64 batch = matrix / args.matrices_per_start;
    const i64 source = batch * args.part_batch + matrix % args.matrices_per_start * args.part_matrix +
                       row * args.part_row + piece;
    wait_for_predecessors();
    if (matrix >= args.matrices) return;
    const auto value = args.part[source];
    const i64 start = args.starts[batch];
    i64 position = i64(u64(start) + row);
    if constexpr (Args::kWraps) position = (start % args.length + args.length + row) % args.length;
    if (u64(position) < args.length)
      args.output[(matrix * args.length + position) * args.width + piece] = value;
  }
};

}  // namespace ingot::cuda
