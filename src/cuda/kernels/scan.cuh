// Scan, as ir/ops/ordered.h defines it. A line is one column of one matrix. The order of the operations is
// fixed, so each run gives the same bits. Combine has `identity()` and `apply(a, b)`.
#pragma once
#include "reduce.cuh"

namespace ingot::cuda {

// The combination of this lane's value with those of the lanes before it.
template <class Combine, class T>
inline T scan_warp(T value) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const T earlier = from_lane(value, lane_index() - distance);
    if (lane_index() >= distance) value = Combine::apply(earlier, value);
  }
  return value;
}

template <class Args>
inline i64 start_of_line(const Args& args, i64 line) {
  return line / args.width * args.length * args.width + line % args.width;
}

// A thread for each line: for many, or short ones.
template <class T, class Combine, class Args>
struct ScanLines {
  static constexpr int kEach = 8;  // Loads in flight.

  static void run(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    if (thread_index() >= args.lines) return;
    const i64 start = start_of_line(args, thread_index());
    T total = Combine::identity();
    for (i64 first = 0; first < args.length; first += kEach) {
      T values[kEach];
#pragma unroll
      for (int i = 0; i < kEach; ++i)
        values[i] = load<1>(args.input + start + (first + i) * args.width, first + i < args.length)[0];
      // Each run has a total of its own, so that small terms are not lost in a large sum.
      T of_run = Combine::identity();
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        of_run = Combine::apply(of_run, values[i]);
        if (first + i < args.length)
          args.output[start + (first + i) * args.width] = Combine::apply(total, of_run);
      }
      total = Combine::apply(total, of_run);
    }
  }
};

// A block for each chunk of a line. One kernel finds the chunks' totals, and the next starts each chunk from
// those before it.
template <class T, class Combine, class Args>
struct ScanChunks {
  static constexpr int kLanes =
      Args::kLanes;  // Neighbours that a thread loads at once. They divide the length.
  static constexpr int kEach = Args::kEach / kLanes;
  using Run = Lanes<T, kLanes>;
  static constexpr int kWarps = Args::kThreads / 32;
  static constexpr int kTile = Args::kEach * Args::kThreads;

  explicit ScanChunks(const Args& args)
      : args(args),
        chunk(blockIdx.x % args.chunks),
        start(start_of_line(args, blockIdx.x / args.chunks)),
        first(chunk * args.chunk_length),
        end(min(first + args.chunk_length, args.length)) {}

  // A warp has a run of the tile to itself.
  static int place(int i) { return ((threadIdx.x / 32 * kEach + i) * 32 + lane_index()) * kLanes; }
  i64 address(i64 position) const { return start + position * (Args::kIsRow ? 1 : args.width); }

  // Each run becomes its own running total.
  void load_tile(i64 tile, Run (&runs)[kEach]) const {
    Packed<T, kLanes> loaded[kEach];
#pragma unroll
    for (int i = 0; i < kEach; ++i)
      loaded[i] = load<kLanes>(args.input + address(tile + place(i)), tile + place(i) < end);
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        const T value = tile + place(i) < end ? loaded[i][lane] : Combine::identity();
        runs[i][lane] = lane > 0 ? Combine::apply(runs[i][lane - 1], value) : value;
      }
    }
  }

  static T of_block(T mine) {
    Lanes<T, 1> total{mine};
    reduce_group<Args::kThreads, 1, Args::kThreads>(total, Combine::identity(), Combine::apply);
    return total[0];
  }

  static void find_totals(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    const ScanChunks self(args);
    T total = Combine::identity();
    for (i64 tile = self.first; tile < self.end; tile += kTile) {
      Run runs[kEach];
      self.load_tile(tile, runs);
      T of_tile = Combine::identity();
#pragma unroll
      for (int i = 0; i < kEach; ++i) of_tile = Combine::apply(of_tile, runs[i][kLanes - 1]);
      total = Combine::apply(total, of_tile);
    }
    total = of_block(total);
    if (threadIdx.x == 0) args.totals[blockIdx.x] = total;
  }

  static void run(const Args& args) {
    __shared__ T of_warp[kWarps];
    launch_dependents();
    wait_for_predecessors();
    const ScanChunks self(args);
    T total = Combine::identity();
    for (int i = threadIdx.x; i < self.chunk; i += Args::kThreads)
      total = Combine::apply(total, args.totals[blockIdx.x - self.chunk + i]);
    if (self.chunk > 0) total = of_block(total);

    for (i64 tile = self.first; tile < self.end; tile += kTile) {
      Run runs[kEach];
      self.load_tile(tile, runs);
      T before_run[kEach];  // Within the warp.
      T so_far = Combine::identity();
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        const T up_to_own = Combine::apply(so_far, scan_warp<Combine>(runs[i][kLanes - 1]));
        const T up_to_neighbour = from_lane(up_to_own, lane_index() - 1);
        before_run[i] = lane_index() > 0 ? up_to_neighbour : so_far;
        so_far = from_lane(up_to_own, 31);
      }
      __syncthreads();
      if (lane_index() == 0) of_warp[threadIdx.x / 32] = so_far;
      __syncthreads();
      T before = total;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) {
        if (warp == threadIdx.x / 32) before = total;
        total = Combine::apply(total, of_warp[warp]);
      }
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane)
          runs[i][lane] = Combine::apply(before, Combine::apply(before_run[i], runs[i][lane]));
        store<kLanes>(args.output + self.address(tile + place(i)), runs[i].lane, tile + place(i) < self.end);
      }
    }
  }

  const Args& args;
  int chunk;
  i64 start;
  i64 first;
  i64 end;
};

}  // namespace ingot::cuda
