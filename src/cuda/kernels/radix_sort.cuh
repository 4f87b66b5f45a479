// One pass of a stable radix sort of rows, by the byte of the keys at `shift`. A block has a chunk of a row.
// The first kernel counts each chunk's digits, and the second moves the entries to their places.
#pragma once
#include "scan.cuh"
#include "sort_keys.cuh"

namespace ingot::cuda {

// Source::entry(args, row, position) gives a Ranked, where `row` is an offset.
template <class Source, class Args>
struct RadixPass {
  static constexpr int kDigits = 256;
  static_assert(Args::kThreads == kDigits, "a thread keeps the books of each digit");
  static constexpr int kWarps = kDigits / 32;
  static constexpr int kEach = Args::kEach;
  using Entry = decltype(Source::entry(*static_cast<const Args*>(nullptr), 0, 0));

  struct Sum {
    static int apply(int a, int b) { return a + b; }
  };

  explicit RadixPass(const Args& args)
      : args(args),
        row(blockIdx.x / args.chunks),
        chunk(blockIdx.x % args.chunks),
        first(i64(chunk) * args.chunk_length),
        end(min(first + args.chunk_length, i64(args.length))) {}

  // A warp has a run of the tile to itself.
  static int place(int i) { return (threadIdx.x / 32 * kEach + i) * 32 + lane_index(); }
  int digit_of(const Entry& entry) const { return int(entry.key >> args.shift) & (kDigits - 1); }

  void read(i64 tile, Entry (&entries)[kEach]) const {
#pragma unroll
    for (int i = 0; i < kEach; ++i)
      entries[i] = Source::entry(args, row * args.length, min(tile + place(i), end - 1));
  }

  static u32 lanes_with(int digit, bool exists) {
    u32 lanes = __ballot_sync(~0u, exists);
#pragma unroll
    for (int bit = 1; bit < kDigits; bit *= 2) {
      const u32 set = __ballot_sync(~0u, (digit & bit) != 0);
      lanes &= (digit & bit) != 0 ? set : ~set;
    }
    return lanes;
  }

  static void count(const Args& args) {
    __shared__ int counts[kDigits];
    launch_dependents();
    counts[threadIdx.x] = 0;
    __syncthreads();
    wait_for_predecessors();
    const RadixPass self(args);
    for (i64 tile = self.first; tile < self.end; tile += kEach * kDigits) {
      Entry entries[kEach];
      self.read(tile, entries);
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        if (tile + place(i) < self.end) atomicAdd(counts + self.digit_of(entries[i]), 1);
      }
    }
    __syncthreads();
    args.counts[i64(blockIdx.x) * kDigits + threadIdx.x] = counts[threadIdx.x];
  }

  // Where this chunk's first entry with this thread's digit goes.
  int first_place() const {
    __shared__ int of_warp[kWarps];
    const i32* counts = args.counts + row * args.chunks * kDigits + threadIdx.x;
    int in_earlier_chunks = 0;
    int total = 0;
#pragma unroll 32
    for (int other = 0; other < args.chunks; ++other) {
      const int count = counts[other * kDigits];
      in_earlier_chunks += other < chunk ? count : 0;
      total += count;
    }
    int place = scan_warp<Sum>(total);
    if (lane_index() == 31) of_warp[threadIdx.x / 32] = place;
    __syncthreads();
    for (int warp = 0; warp < threadIdx.x / 32; ++warp) place += of_warp[warp];
    return place - total + in_earlier_chunks;
  }

  void write(const Entry& entry, int to) const {
    if constexpr (Args::kIsFinal) {
      if (to < args.count) args.output[row * args.count + to] = entry.position;
    } else {
      args.output[row * args.length + to] = entry;
    }
  }

  static void move(const Args& args) {
    __shared__ int places[kWarps][kDigits];
    launch_dependents();
    wait_for_predecessors();
    const RadixPass self(args);
    int* own = places[threadIdx.x / 32];
    Entry entries[kEach];
    self.read(self.first, entries);
    int next_place = self.first_place();
    for (i64 tile = self.first; tile < self.end; tile += kEach * kDigits) {
      if (tile != self.first) self.read(tile, entries);
      for (int digit = lane_index(); digit < kDigits; digit += 32) own[digit] = 0;
      __syncwarp();

      int ranks[kEach];  // Among the warp's entries with the same digit.
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        const int digit = self.digit_of(entries[i]);
        const bool exists = tile + place(i) < self.end;
        const u32 alike = lanes_with(digit, exists);
        const int earlier = __popc(alike & ((1u << lane_index()) - 1));
        ranks[i] = own[digit] + earlier;
        __syncwarp();
        if (exists && earlier == 0) own[digit] += __popc(alike);
        __syncwarp();
      }
      __syncthreads();
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) {
        const int count = places[warp][threadIdx.x];
        places[warp][threadIdx.x] = next_place;
        next_place += count;
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        if (tile + place(i) < self.end) self.write(entries[i], own[self.digit_of(entries[i])] + ranks[i]);
      }
      __syncwarp();
    }
  }

  const Args& args;
  i64 row;
  int chunk;
  i64 first;
  i64 end;
};

// What an earlier pass wrote.
struct SortedSoFar {
  template <class Args>
  static auto entry(const Args& args, i64 row, i64 position) {
    return args.input[row + position];
  }
};

template <class Key, bool Descending>
struct Elements {
  template <class Args>
  static Ranked<Key> entry(const Args& args, i64 row, i64 position) {
    return {u32(position), key_of<Key>(args.input[row + position], Descending)};
  }
};

// Indices, of which those that are out of range come last.
template <class Key>
struct Targets {
  template <class Args>
  static Ranked<Key> entry(const Args& args, i64 row, i64 position) {
    return {u32(position), Key(min(u64(args.input[row + position]), u64(args.bound)))};
  }
};

}  // namespace ingot::cuda
