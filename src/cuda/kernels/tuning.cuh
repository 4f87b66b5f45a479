// What the tuner needs on the device: data to time candidates on, and a check of their results.
#pragma once
#include "storage.cuh"
#include "tuning_job.h"

namespace ingot::cuda {

// Fills words with pairs of f16 between -1/2 and 1/2. As bf16 or f32 they are small and finite too.
inline void fill_with_noise(u32* words, i64 count, u32 seed) {
  for (i64 i = i64(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += i64(gridDim.x) * blockDim.x) {
    u32 hash = (u32(i) + seed) * 0x9e3779b1;
    hash = (hash ^ hash >> 15) * 0x85ebca6b;
    hash ^= hash >> 13;
    words[i] = pack_pair<f16>(i16(hash) / 65536.f, i16(hash >> 16) / 65536.f);
  }
}

// Sums the finite elements, each with a sign that depends on its position, into 64 buckets, and their squares
// into a 65th. Two results whose sums agree are the same, and neither need be kept.
template <class T>
inline void fingerprint(const T* elements, i64 count, f64* sums) {
  f64 signed_sum = 0;
  f64 squares = 0;
  for (i64 i = i64(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += i64(gridDim.x) * blockDim.x) {
    const f32 loaded = load<1>(elements + i)[0];
    const f64 value = loaded - loaded == 0 ? loaded : 0;
    signed_sum += (u32(i) * 0x9e3779b1 ^ u32(i >> 9) * 0x85ebca6b) >> 31 ? value : -value;
    squares += value * value;
  }
  __shared__ f64 buckets[65];
  if (threadIdx.x < 65) buckets[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(buckets + threadIdx.x % 64, signed_sum);
  for (int step = 1; step < 32; step *= 2) squares += __shfl_xor_sync(~0u, squares, step);
  if (lane_index() == 0) atomicAdd(buckets + 64, squares);
  __syncthreads();
  if (threadIdx.x < 65) atomicAdd(sums + threadIdx.x, buckets[threadIdx.x]);
}

extern "C" __global__ void entry(TuningJob args) {
  u32* words = static_cast<u32*>(args.data);
  if (args.kind == TuningJob::fill) fill_with_noise(words, args.bytes / 4, args.seed);
  if (args.kind == TuningJob::sum_f16)
    fingerprint(static_cast<const f16*>(args.data), args.bytes / 2, args.sums);
  if (args.kind == TuningJob::sum_bf16)
    fingerprint(static_cast<const bf16*>(args.data), args.bytes / 2, args.sums);
  if (args.kind == TuningJob::sum_f32)
    fingerprint(static_cast<const f32*>(args.data), args.bytes / 4, args.sums);
}

}  // namespace ingot::cuda
