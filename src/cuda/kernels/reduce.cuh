// Combining values across the threads of a block.
#pragma once
#include "scalar.cuh"

namespace ingot::cuda {

template <class T>
inline T exchange(T value, int lane_mask) {
  if constexpr (sizeof(T) < 4) {
    return T(__shfl_xor_sync(~0u, int(value), lane_mask));
  } else {
    return __shfl_xor_sync(~0u, value, lane_mask);
  }
}

template <class T>
inline T from_lane(T value, int lane) {
  if constexpr (sizeof(T) < 4) {
    return T(__shfl_sync(~0u, int(value), lane));
  } else {
    return __shfl_sync(~0u, value, lane);
  }
}

// One buffer of each size, however many reductions a kernel has.
template <int Bytes>
inline void* reduction_space() {
  __shared__ __align__(8) char space[Bytes];
  return space;
}

// Gives each member of a group the combination of all the members' values. A group's members are `Stride`
// threads apart, at most a warp. All three counts are powers of two, and all `Threads` must call this.
template <int Members, int Stride, int Threads, class T, int Count, class Combine>
inline void reduce_group(Lanes<T, Count>& values, T identity, Combine combine) {
  constexpr int kSpan = Members * Stride;
  const auto within_warp = [&] {
#pragma unroll
    for (int step = Stride; step < 32 && step < kSpan; step *= 2) {
#pragma unroll
      for (int i = 0; i < Count; ++i) values[i] = combine(values[i], exchange(values[i], step));
    }
  };
  within_warp();
  if constexpr (kSpan > 32) {
    constexpr int kPartials = Threads / 32 * Stride;
    constexpr int kOfGroup = kSpan / 32 * Stride;
    T* partials = static_cast<T*>(reduction_space<Count * kPartials * sizeof(T)>());
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (lane_index() < Stride)
        partials[i * kPartials + threadIdx.x / 32 * Stride + lane_index()] = values[i];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      values[i] = identity;
#pragma unroll
      for (int first = 0; first < kOfGroup; first += 32) {
        const int at = i * kPartials + threadIdx.x / kSpan * kOfGroup + first + lane_index();
        if (first + lane_index() < kOfGroup) values[i] = combine(values[i], partials[at]);
      }
    }
    within_warp();
  }
}

}  // namespace ingot::cuda
