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
  static constexpr int kWarps = kThreads / 32;
  static constexpr int kEach = Args::kEach;  // Loads in flight: at first, and later.
  static constexpr int kLater = kEach < 8 ? kEach : 8;

  // The first entries stay in registers. They are often all.
  explicit SelectInBlock(const Args& args)
      : args(args),
        row(i64(blockIdx.x / args.chunks) * args.length),
        first(min(i64(blockIdx.x % args.chunks) * args.chunk_length, i64(args.length))),
        end(min(first + args.chunk_length, u32(args.length))) {
    read(first, kept);
  }

  template <int Count>
  void read(u32 start, Entry (&entries)[Count]) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      // The address is always valid, so that no load waits behind a branch.
      const u32 wanted = start + i * kThreads + threadIdx.x;
      const u32 position = min(wanted, end - 1);
      if constexpr (Args::kReadsChosen) {
        entries[i] = (args.input + row)[position];
      } else {
        entries[i] = {wanted, key_of<Key>((args.input + row)[position], Args::kDescending)};
      }
      if (wanted >= end) entries[i] = Entry::none();
    }
  }

  void for_each_round(const auto& visit) const {
    visit(kept);
#pragma unroll 1
    for (u32 start = first + kEach * kThreads; start < end; start += kLater * kThreads) {
      Entry entries[kLater];
      read(start, entries);
      visit(entries);
    }
  }

  static int rank_among(const Entry& entry, const Entry* others, int count) {
    int rank = 0;
#pragma unroll 8
    for (int i = 0; i < count; ++i) rank += others[i] < entry;
    return rank;
  }

  // An entry that at least `count` are no larger than, and usually few more. The threads' best are dealt to
  // groups of 32, each of which finds one for its share of the count.
  Entry find_ceiling(Entry* held) const {
    Entry best = Entry::none();
    for_each_round([&](const auto& entries) {
#pragma unroll
      for (const Entry& entry : entries) best = entry < best ? entry : best;
    });
    Entry* of_groups = held + kThreads;
    held[threadIdx.x % kWarps * 32 + threadIdx.x / kWarps] = best;
    if (threadIdx.x < kWarps) of_groups[threadIdx.x] = Entry::none();
    __syncthreads();
    const Entry own = held[threadIdx.x];
    if (own.exists() && rank_among(own, held + threadIdx.x / 32 * 32, 32) == (args.count - 1) / kWarps)
      of_groups[threadIdx.x / 32] = own;
    __syncthreads();
    Entry ceiling = of_groups[0];
#pragma unroll
    for (int group = 1; group < kWarps; ++group)
      ceiling = ceiling < of_groups[group] ? of_groups[group] : ceiling;
    return ceiling;
  }

  // Gives the number of entries up to the ceiling. If that is beyond the capacity, some are lost.
  int gather(Entry* held, int& next_place, Entry ceiling) const {
    if (threadIdx.x == 0) next_place = 0;
    __syncthreads();
    const auto is_taken = [&](const Entry& entry) { return entry.exists() && !(ceiling < entry); };
    for_each_round([&](const auto& entries) {
      int count = 0;
#pragma unroll
      for (const Entry& entry : entries) count += is_taken(entry);
      int place = count > 0 ? atomicAdd(&next_place, count) : 0;
      if (count == 0 || place + count > kCapacity) return;
#pragma unroll
      for (const Entry& entry : entries) {
        if (is_taken(entry)) held[place++] = entry;
      }
    });
    __syncthreads();
    return next_place;
  }

  // The same where the best lie close together: whenever room is short, it keeps the best and lowers the
  // ceiling.
  int gather_and_prune(Entry* held, int& next_place, Entry ceiling) const {
    int count = 0;
    __syncthreads();
    if (threadIdx.x == 0) next_place = 0;
    __syncthreads();
    for (u32 start = first; start < end; start += kThreads) {
      Entry entries[1];
      read(start, entries);
      if (count > kCapacity - kThreads) {
        sort_in_block<kThreads>(held, count);
        count = args.count;
        ceiling = held[count - 1];
        if (threadIdx.x == 0) next_place = count;
        __syncthreads();
      }
      const bool is_taken = entries[0].exists() && !(ceiling < entries[0]);
      if (is_taken) held[atomicAdd(&next_place, 1)] = entries[0];
      count += __syncthreads_count(is_taken);
    }
    return count;
  }

  void write(int rank, const Entry& entry) const {
    if (rank >= args.count) return;
    if constexpr (Args::kIsFinal) {
      args.output[i64(blockIdx.x) * args.count + rank] = entry.position;
    } else {
      // By rank and then by chunk, so that the best go to different threads of the second launch.
      args.output[(i64(blockIdx.x / args.chunks) * args.count + rank) * args.chunks +
                  blockIdx.x % args.chunks] = entry;
    }
  }

  static void run(const Args& args) {
    constexpr int kMostCounted =
        256;  // Up to here, counting the smaller entries beats a sort and its barriers.
    __shared__ Entry held[kCapacity];
    __shared__ int next_place;
    launch_dependents();
    wait_for_predecessors();
    const SelectInBlock self(args);
    const bool is_choosy = args.count <= kThreads && self.end - self.first > kThreads;
    const Entry ceiling = is_choosy ? self.find_ceiling(held) : Entry::none();
    int count = self.gather(held, next_place, ceiling);
    if (count > kCapacity) count = self.gather_and_prune(held, next_place, ceiling);

    if (count <= min(kThreads, kMostCounted)) {
      if (threadIdx.x < count) self.write(rank_among(held[threadIdx.x], held, count), held[threadIdx.x]);
    } else {
      sort_in_block<kThreads>(held, count);
      for (int i = threadIdx.x; i < count; i += kThreads) self.write(i, held[i]);
    }
    for (int i = count + threadIdx.x; i < args.count; i += kThreads) self.write(i, Entry::none());
  }

  const Args& args;
  i64 row;
  u32 first;
  u32 end;
  Entry kept[kEach];
};

}  // namespace ingot::cuda
