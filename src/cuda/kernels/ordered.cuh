// Scan, Sort and Scatter, as ir/ops/ordered.h defines them. Each gives the same bits on every run.
#pragma once
#include "reduce.cuh"

namespace ingot::cuda {

inline i64 thread_index() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }

// A block for each row. Combine has `identity()` and `apply(a, b)`.
template <class T, class Combine, class Args>
struct ScanRows {
  static constexpr int kEach = 8;
  static constexpr int kWarps = Args::kThreads / 32;

  // The combination of what the threads before this one give; `total` takes in that of all.
  static T before_thread(T mine, T& total) {
    __shared__ T of_warp[kWarps];
    T before = Combine::identity();
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
      const T other = exchange(mine, step);
      if (lane_index() & step) before = Combine::apply(other, before);
      mine = Combine::apply(mine, other);
    }
    __syncthreads();
    if (lane_index() == 0) of_warp[threadIdx.x / 32] = mine;
    __syncthreads();
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) {
      if (warp == threadIdx.x / 32) before = Combine::apply(total, before);
      total = Combine::apply(total, of_warp[warp]);
    }
    return before;
  }

  static void run(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    const i64 row = blockIdx.x * args.length;
    T total = Combine::identity();
    for (i64 start = 0; start < args.length; start += kEach * Args::kThreads) {
      const i64 first = start + kEach * threadIdx.x;
      T running[kEach];
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        const T value = first + i < args.length ? args.input[row + first + i] : Combine::identity();
        running[i] = i > 0 ? Combine::apply(running[i - 1], value) : value;
      }
      const T before = before_thread(running[kEach - 1], total);
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        if (first + i < args.length) args.output[row + first + i] = Combine::apply(before, running[i]);
      }
    }
  }
};

// A block for each row. Sorted runs double in length: each element finds its place in the merged run by a
// binary search of the other one. `keys` and `positions` hold two rows for each row, used in turn.
template <class T, class Args>
struct SortRows {
  static bool precedes(T a, T b) {
    const T low = Args::kDescending ? b : a;
    const T high = Args::kDescending ? a : b;
    return low < high || (high != high && low == low);
  }

  // How many of the run's keys go before `key`. Equal ones do if the run is the earlier of the two.
  static int rank_in(const T* run, int count, T key, bool is_earlier) {
    int low = 0;
    while (low < count) {
      const int middle = low + (count - low) / 2;
      if (is_earlier ? !precedes(key, run[middle]) : precedes(run[middle], key)) {
        low = middle + 1;
      } else {
        count = middle;
      }
    }
    return low;
  }

  static void run(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    const i64 length = args.length;
    const i64 row = blockIdx.x * length;
    T* keys = args.keys + 2 * row;
    i32* positions = args.positions + 2 * row;
    for (i64 i = threadIdx.x; i < length; i += Args::kThreads) {
      keys[i] = args.input[row + i];
      positions[i] = i;
    }
    i64 from = 0;
    for (i64 width = 1; width < length; width *= 2, from = length - from) {
      __syncthreads();
      for (i64 i = threadIdx.x; i < length; i += Args::kThreads) {
        const i64 other = (i & -width) ^ width;
        const int rank =
            rank_in(keys + from + other, max(min(width, length - other), i64(0)), keys[from + i], other < i);
        const i64 to = length - from + (i & ~width) + rank;
        keys[to] = keys[from + i];
        positions[to] = positions[from + i];
      }
    }
    __syncthreads();
    for (i64 i = threadIdx.x; i < length; i += Args::kThreads) args.output[row + i] = positions[from + i];
  }
};

// For a scatter that replaces: notes, for each row, the last update that targets it.
template <class Args>
struct FindLastUpdates {
  static void run(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    const i64 update = thread_index();
    if (update < args.count && u64(args.targets[update]) < args.rows)
      atomicMax(args.last + args.targets[update], update);
  }
};

// For a scatter that combines: a thread for each element of the result goes through its row's updates, which
// `order` lists by target.
template <class T, class Combine, class Args>
struct CombineUpdates {
  static void run(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    const i64 element = thread_index();
    if (element >= args.rows * args.width) return;
    const i64 row = element / args.width;
    i64 first = 0;
    for (i64 end = args.count; first < end;) {
      const i64 middle = first + (end - first) / 2;
      if (args.targets[args.order[middle]] < row) {
        first = middle + 1;
      } else {
        end = middle;
      }
    }
    T value = args.data[element];
    for (i64 i = first; i < args.count && args.targets[args.order[i]] == row; ++i) {
      value = Combine::apply(value, args.updates[args.order[i] * args.width + element % args.width]);
    }
    args.output[element] = value;
  }
};

}  // namespace ingot::cuda
