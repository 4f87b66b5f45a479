// Suppress, as ir/ops/ordered.h defines it. The whole GPU lists the scores that pass, and then a block for
// each image visits them from the best down. The list's order varies from run to run; the result does not.
#pragma once
#include "scalar.cuh"

namespace ingot::cuda {

// As in base/candidate_box.h, and with the same roundings: __fmul_rn is never fused with a sum.
struct CandidateBox {
  f32 low[2];
  f32 high[2];
  i64 group;

  f32 area() const { return __fmul_rn(high[0] - low[0], high[1] - low[1]); }
  f32 shared_with(const CandidateBox& other, int axis) const {
    return fmaxf(fminf(high[axis], other.high[axis]) - fmaxf(low[axis], other.low[axis]), 0.0f);
  }
  // Rivals do. This test has no branch.
  bool touches(const CandidateBox& other) const {
    return (group == other.group) & (shared_with(other, 0) > 0) & (shared_with(other, 1) > 0);
  }
  bool rivals(const CandidateBox& other, f32 overlap) const {
    if (group != other.group) return false;
    const f32 intersection = __fmul_rn(shared_with(other, 0), shared_with(other, 1));
    return intersection > 0 && intersection / (area() + other.area() - intersection) >= overlap;
  }
};

// Appends the position of each candidate to its image's row of `positions`. `counts` begin at zero.
template <class Args>
struct ListCandidates {
  static void run(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    const i64 image = blockIdx.x / args.blocks_per_image;
    const i64 first = i64(blockIdx.x % args.blocks_per_image) * Args::kEach * Args::kThreads + threadIdx.x;
    const f32 least = args.thresholds[0];
    bool passes[Args::kEach];
#pragma unroll
    for (int i = 0; i < Args::kEach; ++i) {
      const i64 position = first + i * Args::kThreads;
      passes[i] = position < args.length && args.scores[image * args.length + position] >= least;
    }
#pragma unroll
    for (int i = 0; i < Args::kEach; ++i) {
      const int position = int(first + i * Args::kThreads);
      const bool is_candidate = passes[i] && position % args.classes != args.background;
      const u32 lanes = __ballot_sync(~0u, is_candidate);
      if (lanes == 0) continue;
      int start = 0;
      if (lane_index() == 0) start = atomicAdd(args.counts + image, __popc(lanes));
      const int place = __shfl_sync(~0u, start, 0) + __popc(lanes & ((1u << lane_index()) - 1));
      if (is_candidate) args.positions[image * args.length + place] = position;
    }
  }
};

// Each round takes the best candidates that are left, one for each thread. One round is usually enough.
template <class Args>
struct SuppressCandidates {
  static constexpr int kRound = Args::kThreads;
  static_assert(kRound == 32 * 32, "a troop has a warp for each member");
  static constexpr u64 kNoKey = ~u64(0);

  // Sorts as the score does, from the best down, and equal scores by their positions, which are its low half.
  static u64 key_of(f32 score, int position) {
    constexpr u32 kSign = 1u << 31;
    const u32 bits = score == 0 ? 0u : __float_as_uint(score);
    return u64((bits & kSign) != 0 ? bits : ~(bits | kSign)) << 32 | u32(position);
  }

  // A bitonic sort of the first `count` of 2 * kRound keys. The rest become kNoKey.
  static void sort(u64* keys, int count) {
    for (int i = count + threadIdx.x; i < 2 * kRound; i += kRound) keys[i] = kNoKey;
    __syncthreads();
    const int sorted = count > 1 ? 1 << (32 - __clz(count - 1)) : 1;
    for (int run = 2; run <= sorted; run *= 2) {
      for (int distance = run / 2; distance > 0; distance /= 2) {
        const int left = 2 * threadIdx.x - (threadIdx.x & (distance - 1));
        if (left < sorted) {
          const u64 a = keys[left];
          const u64 b = keys[left + distance];
          if ((a > b) == ((left & run) == 0)) {
            keys[left] = b;
            keys[left + distance] = a;
          }
        }
        // Up to a distance of 32, a warp has 64 keys to itself.
        const int next_distance = distance > 1 ? distance / 2 : run;
        if (max(distance, next_distance) > 32) {
          __syncthreads();
        } else {
          __syncwarp();
        }
      }
    }
    __syncthreads();
  }

  // Leaves the kRound smallest keys that are at least `floor` at the front of `keys`, in order.
  static void select(const Args& args, u64 floor, u64* keys) {
    constexpr int kEach = 8;  // Loads in flight.
    __shared__ int next_place;
    const f32* scores = args.scores + i64(blockIdx.x) * args.length;
    const i32* positions = args.positions + i64(blockIdx.x) * args.length;
    const int candidates = args.counts[blockIdx.x];
    int held = 0;          // At most kRound between offers, so that each thread's key has room.
    u64 ceiling = kNoKey;  // kRound keys are known to be no larger.
    if (threadIdx.x == 0) next_place = 0;
    __syncthreads();
    for (i64 start = 0; start < candidates; start += kEach * kRound) {
      u64 offers[kEach];
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        const i64 at = start + i * kRound + threadIdx.x;
        offers[i] = at < candidates ? key_of(scores[positions[at]], positions[at]) : kNoKey;
      }
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        if (start + i * kRound >= candidates) break;
        const bool is_taken = offers[i] >= floor && offers[i] < ceiling;
        if (is_taken) keys[atomicAdd(&next_place, 1)] = offers[i];
        held += __syncthreads_count(is_taken);
        if (held <= kRound) continue;
        sort(keys, held);
        held = kRound;
        ceiling = keys[kRound - 1];
        if (threadIdx.x == 0) next_place = kRound;
        __syncthreads();
      }
    }
    sort(keys, held);
  }

  // Copies the boxes of the first 32 threads for which it holds. Gives how many there are, and this thread's
  // place among all.
  static int list_first(bool holds, const CandidateBox& box, CandidateBox* troop, int& place) {
    __shared__ int of_warp[32];
    const u32 lanes = __ballot_sync(~0u, holds);
    if (lane_index() == 0) of_warp[threadIdx.x / 32] = __popc(lanes);
    __syncthreads();
    int running = of_warp[lane_index()];
    for (int distance = 1; distance < 32; distance *= 2) {
      const int earlier = __shfl_up_sync(~0u, running, distance);
      if (lane_index() >= distance) running += earlier;
    }
    place = __shfl_sync(~0u, running, threadIdx.x / 32) - __popc(lanes >> lane_index());
    if (holds && place < 32) troop[place] = box;
    const int count = min(__shfl_sync(~0u, running, 31), 32);
    __syncthreads();
    return count;
  }

  // A troop is the best 32 candidates that are still alive, whose pairs are all compared at once. Gives a bit
  // for each member that no kept member before it rivals.
  static u32 survivors_of(const CandidateBox* troop, int count, f32 overlap) {
    __shared__ u32 earlier_rivals[32];
    const int member = threadIdx.x / 32;
    const bool is_pair = member < count && lane_index() < member;
    const u32 rivals = __ballot_sync(~0u, is_pair && troop[lane_index()].rivals(troop[member], overlap));
    if (lane_index() == 0) earlier_rivals[member] = rivals;
    __syncthreads();
    // Each pass settles at least the first member that was in doubt.
    for (u32 survivors = ~0u;;) {
      const u32 next =
          __ballot_sync(~0u, lane_index() < count && (earlier_rivals[lane_index()] & survivors) == 0);
      if (next == survivors) return survivors;
      survivors = next;
    }
  }

  static bool is_rivalled(const CandidateBox& box, const CandidateBox* troop, u32 members, f32 overlap) {
    u32 near = 0;
#pragma unroll
    for (int i = 0; i < 32; ++i) near |= u32(troop[i].touches(box)) << i;
    for (near &= members; near != 0; near &= near - 1) {
      if (troop[__ffs(near) - 1].rivals(box, overlap)) return true;
    }
    return false;
  }

  static CandidateBox box_at(const Args& args, int position) {
    const i64 index = args.box_classes == 1 ? position / args.classes : position;
    const i64 image = blockIdx.x / args.images_per_boxes;
    const f32* corners = args.corners + 4 * (image * args.boxes * args.box_classes + index);
    const auto corner = [&](int axis, bool is_high) {
      return corners[(corners[axis + 2] < corners[axis]) == is_high ? axis : axis + 2];
    };
    return {{corner(0, false), corner(1, false)},
            {corner(0, true), corner(1, true)},
            Args::kAcrossClasses ? 0 : position % args.classes};
  }

  static void run(const Args& args) {
    __shared__ u64 keys[2 * kRound];
    __shared__ CandidateBox troop[32];
    launch_dependents();
    wait_for_predecessors();
    const f32 overlap = args.thresholds[1];
    CandidateBox* kept = args.kept + i64(blockIdx.x) * args.most;
    i64* output = args.output + i64(blockIdx.x) * args.most;
    int kept_count = 0;

    for (u64 floor = 0; kept_count < args.most;) {
      select(args, floor, keys);
      const u64 key = keys[threadIdx.x];
      const u64 last_key = keys[kRound - 1];
      const int position = int(u32(key));
      bool is_alive = key != kNoKey;
      const CandidateBox box = is_alive ? box_at(args, position) : CandidateBox{};
      for (int i = 0; is_alive && i < kept_count; ++i) is_alive = !kept[i].rivals(box, overlap);

      while (kept_count < args.most) {
        int place;
        const int count = list_first(is_alive, box, troop, place);
        if (count == 0) break;
        const u32 survivors = survivors_of(troop, count, overlap);
        if (is_alive && place < 32) {
          const int row = kept_count + __popc(survivors & ((1u << place) - 1));
          if ((survivors >> place & 1) != 0 && row < args.most) {
            kept[row] = box;
            output[row] = position;
          }
          is_alive = false;
        }
        kept_count += __popc(survivors);
        if (is_alive) is_alive = !is_rivalled(box, troop, survivors, overlap);
      }
      if (last_key == kNoKey) break;
      floor = last_key + 1;
    }
    for (i64 i = kept_count + threadIdx.x; i < args.most; i += kRound) output[i] = -1;
  }
};

}  // namespace ingot::cuda
