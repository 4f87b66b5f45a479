// What attention needs to know of its bias before it reads any of it: for each 64 queries, which blocks of
// keys can get any weight, and which of them have a bias that is not all zeros. So padding, causal and
// sliding masks all skip work, without any being recognised.
#pragma once
#include "reduce.cuh"

namespace ingot::cuda {

constexpr int kQueriesPerSummary = 64;
constexpr int kKeysPerBlock = 128;

// A bit for each of the first 64 blocks of keys. Later ones are taken to be needed, and biased.
struct MaskSummary {
  u64 needed;
  u64 biased;
};

// One block for each summary, and one warp at a time for each query.
template <class Args>
struct SummariseMask {
  // A key whose bias is this far below the row's best gets no weight: exp(-104) is already zero in f32, and
  // the rest is room for the scores to differ.
  static constexpr f32 kHidden = 9000;

  static MaskSummary summarise_row(const Args& args, const f32* row) {
    const f32 lowest = -__uint_as_float(0x7f800000);
    const auto larger = [](f32 a, f32 b) { return op::max(a, b); };
    Lanes<f32, 1> best{lowest};
#pragma unroll 8
    for (int key = lane_index(); key < args.keys; key += 32) best[0] = larger(best[0], load<1>(row + key * args.bias_key)[0]);
    reduce_group<32, 1, 32>(best, lowest, larger);

    MaskSummary summary{};
#pragma unroll 8
    for (int key = lane_index(); key < min(args.keys, 64 * kKeysPerBlock); key += 32) {
      const f32 bias = load<1>(row + key * args.bias_key)[0];
      summary.needed |= u64(!(bias < best[0] - kHidden)) << key / kKeysPerBlock;
      summary.biased |= u64(bias != 0) << key / kKeysPerBlock;
    }
    return summary;
  }

  static void run(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    const u32 down = (args.queries + kQueriesPerSummary - 1) / kQueriesPerSummary;
    const int first = blockIdx.x % down * kQueriesPerSummary;
    const f32* bias = args.bias + blockIdx.x / down / args.heads * args.bias_batch + blockIdx.x / down % args.heads * args.bias_head;
    Lanes<u64, 2> all{};
    for (int query = first + threadIdx.x / 32; query < min(first + kQueriesPerSummary, args.queries); query += Args::kThreads / 32) {
      const MaskSummary row = summarise_row(args, bias + query * args.bias_query);
      all[0] |= row.needed;
      all[1] |= row.biased;
    }
    reduce_group<Args::kThreads, 1, Args::kThreads>(all, u64(0), [](u64 a, u64 b) { return a | b; });
    store<2>(args.summaries + 2 * blockIdx.x, all.lane, threadIdx.x == 0);
  }
};

// The blocks of keys that some queries must visit, in order. There is at least one.
class KeyBlocks {
 public:
  // `Count` summaries' worth of queries, from `first_query` on.
  template <int Count, class Args>
  static KeyBlocks of(const Args& args, int batch, int head, int first_query) {
    KeyBlocks blocks;
    blocks.count_ = (args.keys + kKeysPerBlock - 1) / kKeysPerBlock;
    if constexpr (Args::kMasked) {
      blocks.summary_ = {};
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        const int down = min(first_query / kQueriesPerSummary + i, args.summaries_down - 1);
        const auto pair = load<2>(args.summaries + 2 * (batch * args.summaries_batch + head * args.summaries_head + down));
        blocks.summary_ = {blocks.summary_.needed | pair[0], blocks.summary_.biased | pair[1]};
      }
      // The warp's lanes agree, and this tells ptxas so.
      blocks.summary_ = {__shfl_sync(~0u, blocks.summary_.needed, 0), __shfl_sync(~0u, blocks.summary_.biased, 0)};
      blocks.skip_hidden();
      if (blocks.done()) blocks.index_ = blocks.count_ - 1;
    }
    return blocks;
  }

  bool done() const { return index_ >= count_; }
  int first_key() const { return index_ * kKeysPerBlock; }
  bool is_biased() const { return index_ >= 64 || (summary_.biased >> index_ & 1); }

  template <bool Masked>
  void next() {
    ++index_;
    if constexpr (Masked) skip_hidden();
  }

 private:
  void skip_hidden() {
    if (index_ >= 64) return;
    const u64 ahead = summary_.needed >> index_;
    index_ = ahead != 0 ? index_ + __ffsll(ahead) - 1 : 64;
  }

  MaskSummary summary_{~0ull, 0};
  int index_ = 0;
  int count_ = 0;
};

// The running softmax of the two rows of which a thread holds a part, in the layout of an mma's sums.
template <class Args>
class RunningSoftmax {
 public:
  // What the sums of values so far must be multiplied by, after the last `add`.
  f32 decay[2];

  // Turns the scores of `Count * 2` keys into weights.
  template <int Count>
  void add(f32 (&scores)[Count], int keys_left) {
    if (keys_left < 2 * Count) {
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        if (i / 4 * 8 + i % 2 >= keys_left - lane_index() % 4 * 2) scores[i] = -__uint_as_float(0x7f800000);
      }
    }
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      f32 best = top_[row];
      f32 other = best;
#pragma unroll
      for (int i = 2 * row; i < Count; i += 4) {
        best = fmaxf(best, scores[i]);
        other = fmaxf(other, scores[i + 1]);
      }
      best = fmaxf(best, other);
      best = fmaxf(best, exchange(best, 1));
      best = fmaxf(best, exchange(best, 2));
      decay[row] = op::fast::exp2((top_[row] - best) * kToPowerOfTwo);
      top_[row] = best;
      f32 sum = 0;
#pragma unroll
      for (int i = 2 * row; i < Count; i += 4) {
        scores[i] = weight(scores[i], best);
        scores[i + 1] = weight(scores[i + 1], best);
        sum += scores[i] + scores[i + 1];
      }
      total_[row] = total_[row] * decay[row] + sum;
    }
  }

  // Adds the bias of keys from `first_key` on, in the scores' unscaled units.
  template <int Count>
  static void add_bias(const Args& args, f32 (&scores)[Count], int batch, int head, int query, int first_key) {
    const int key = first_key + lane_index() % 4 * 2;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const f32* bias = args.bias + batch * args.bias_batch + head * args.bias_head +
                        min(query + 8 * row, args.queries - 1) * args.bias_query + key * args.bias_key;
#pragma unroll
      for (int i = 0; i < Count / 2; ++i) {
        const int offset = i / 2 * 8 + i % 2;
        const f32 value = load<1>(bias + offset * args.bias_key, key + offset < args.keys)[0];
        // A finite fill stays finite, so that a row hidden whole gets equal weights.
        const f32 limited = value < kLowestBias && value >= -3.402823466e38f ? kLowestBias : value;
        scores[i / 2 * 4 + 2 * row + i % 2] += limited * (1 / Args::kScale);
      }
    }
  }

  // What a row's sum of values must be multiplied by at the end; NaN if its softmax is undefined.
  f32 inverse_total(int row) const {
    f32 sum = total_[row] + exchange(total_[row], 1);
    sum += exchange(sum, 2);
    return sum > 0 ? __fdividef(1, sum) : __uint_as_float(0x7fc00000);
  }

  static f32 finish(f32 sum, f32 inverse) { return Args::kZeroUndefinedRows && inverse != inverse ? 0 : sum * inverse; }

 private:
  static constexpr f32 kToPowerOfTwo = Args::kScale * 1.44269504f;
  static constexpr f32 kLowestBias = -1e30f;

  // One multiply-add is faster, but next to a vast bias its rounding would swamp the difference.
  static f32 weight(f32 score, f32 best) {
    return op::fast::exp2(Args::kMasked ? (score - best) * kToPowerOfTwo : score * kToPowerOfTwo - best * kToPowerOfTwo);
  }

  f32 top_[2] = {-1e37f, -1e37f};
  f32 total_[2] = {};
};

}  // namespace ingot::cuda
