// TruePositions, as ir/ops/ordered.h defines it. Each block takes one chunk of the mask.
#pragma once
#include "scalar.cuh"

namespace ingot::cuda {

template <class Args>
struct Compact {
  static_assert(Args::kThreads == 32 * 32, "sums have a lane for each warp");
  static constexpr int kRound = Args::kEach * Args::kThreads;

  struct Sums {
    i64 before;  // Of the threads before this one.
    i64 all;
  };

  static i64 running_sum(i64 x) {
    for (int distance = 1; distance < 32; distance *= 2) {
      const i64 earlier = __shfl_up_sync(~0u, x, distance);
      if (lane_index() >= distance) x += earlier;
    }
    return x;
  }

  static Sums sums_of(i64 own) {
    __shared__ i64 of_warp[32];
    const int warp = threadIdx.x / 32;
    const i64 in_warp = running_sum(own);
    __syncthreads();
    if (lane_index() == 31) of_warp[warp] = in_warp;
    __syncthreads();
    const i64 of_warps = running_sum(of_warp[lane_index()]);
    return {__shfl_sync(~0u, of_warps, warp) - of_warp[warp] + in_warp - own, __shfl_sync(~0u, of_warps, 31)};
  }

  // Bit i is the mask's element at `first` + i.
  static u32 bits_at(const Args& args, i64 first) {
    u32 bits = 0;
#pragma unroll
    for (int i = 0; i < Args::kEach; ++i)
      bits |= u32(first + i < args.length && args.mask[first + i] != 0) << i;
    return bits;
  }

  static i64 own_start(const Args& args) {
    return blockIdx.x * args.rounds * kRound + threadIdx.x * Args::kEach;
  }

  static void count(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    i64 own = 0;
    for (i64 round = 0; round < args.rounds; ++round)
      own += __popc(bits_at(args, own_start(args) + round * kRound));
    const i64 all = sums_of(own).all;
    if (threadIdx.x == 0) args.totals[blockIdx.x] = all;
  }

  static void run(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    i64 found = sums_of(threadIdx.x < blockIdx.x ? args.totals[threadIdx.x] : 0).all;
    for (i64 round = 0; round < args.rounds; ++round) {
      const i64 first = own_start(args) + round * kRound;
      u32 bits = bits_at(args, first);
      const Sums sums = sums_of(__popc(bits));
      for (i64 place = found + sums.before; bits != 0 && place < args.count; bits &= bits - 1)
        args.output[place++] = first + __ffs(bits) - 1;
      found += sums.all;
    }
    if (blockIdx.x != gridDim.x - 1) return;
    for (i64 place = found + threadIdx.x; place < args.count; place += Args::kThreads) args.output[place] = 0;
  }
};

}  // namespace ingot::cuda
