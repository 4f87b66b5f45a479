// The first `count` of a sorted order, by a block for each chunk of a row. Where a row has several chunks, a
// second launch selects among what the first one chose.
#pragma once
#include "sort_keys.cuh"

namespace ingot::cuda {

// Either `count` is at most the number of threads, or the whole chunk fits in the block's capacity.
template <class Key, class Args>
struct SelectInBlock {
  using Entry = Ranked<Key>;
  static constexpr int kThreads = Args::kThreads;
  static constexpr int kCapacity = Args::kCapacityPerThread * kThreads;
  static constexpr int kEach = 4;  // Loads in flight.

  explicit SelectInBlock(const Args& args)
      : args(args),
        row(i64(blockIdx.x / args.chunks) * args.length),
        first(i64(blockIdx.x % args.chunks) * args.chunk_length),
        end(min(first + args.chunk_length, i64(args.length))) {}

  void read(i64 start, Entry (&entries)[kEach]) const {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      // The address is always valid, so that no load waits behind a branch.
      const i64 wanted = start + i * kThreads + threadIdx.x;
      const i64 position = min(wanted, end - 1);
      if constexpr (Args::kReadsChosen) {
        entries[i] = args.input[row + position];
      } else {
        entries[i] = {u32(position), key_of<Key>(args.input[row + position], Args::kDescending)};
      }
      if (wanted >= end) entries[i] = Entry::none();
    }
  }

  // An entry that at least `count` are no larger than, and usually few more: each thread's best is another
  // one.
  Entry find_ceiling(Entry* held) const {
    Entry best = Entry::none();
    for (i64 start = first; start < end; start += kEach * kThreads) {
      Entry entries[kEach];
      read(start, entries);
#pragma unroll
      for (int i = 0; i < kEach; ++i) best = entries[i] < best ? entries[i] : best;
    }
    held[threadIdx.x] = best;
    sort_in_block<kThreads>(held, kThreads);
    return held[args.count - 1];
  }

  static void run(const Args& args) {
    __shared__ Entry held[kCapacity];
    __shared__ int next_place;
    launch_dependents();
    wait_for_predecessors();
    const SelectInBlock self(args);
    const bool is_choosy = args.count <= kThreads && self.end - self.first > kThreads;
    Entry ceiling = is_choosy ? self.find_ceiling(held) : Entry::none();
    if (threadIdx.x == 0) next_place = 0;
    __syncthreads();

    int count = 0;
    for (i64 start = self.first; start < self.end; start += kEach * kThreads) {
      Entry entries[kEach];
      self.read(start, entries);
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        if (is_choosy && count > kCapacity - kThreads) {
          sort_in_block<kThreads>(held, count);
          count = args.count;
          ceiling = held[count - 1];
          if (threadIdx.x == 0) next_place = count;
          __syncthreads();
        }
        const bool is_taken = entries[i].exists() && !(ceiling < entries[i]);
        if (is_taken) held[atomicAdd(&next_place, 1)] = entries[i];
        count += __syncthreads_count(is_taken);
      }
    }
    sort_in_block<kThreads>(held, count);

    for (int i = threadIdx.x; i < args.count; i += kThreads) {
      if constexpr (Args::kIsFinal) {
        args.output[i64(blockIdx.x) * args.count + i] = held[i].position;
      } else {
        args.output[i64(blockIdx.x) * args.count + i] = i < count ? held[i] : Entry::none();
      }
    }
  }

  const Args& args;
  i64 row;
  i64 first;
  i64 end;
};

}  // namespace ingot::cuda
