// What attention needs to know of its bias before it reads any of it. For each query: which blocks of keys
// can get any weight, which have a bias that is not all zeros, and whether the bias does no more than hide
// the keys outside one range. So padding, causal and sliding masks all skip work and loads, without any being
// recognised while building.
#pragma once
#include "reduce.cuh"

namespace ingot::cuda {

constexpr int kKeysPerBlock = 128;

// A summary is four words: `needed` and `biased`, with a bit for each of the first 64 blocks (later ones are
// taken to be both); the first and the end of the range, or -1; and one unused.
constexpr int kSummaryWords = 4;

// One warp for each query.
template <class Args>
struct SummariseMask {
  // A key whose bias is this far below the row's best gets no weight: exp(-104) is already zero in f32, and
  // the rest is room for the scores to differ.
  static constexpr f32 kHidden = 9000;

  template <class T, int Count>
  static void across_warp(Lanes<T, Count>& values, auto combine) {
    reduce_group<32, 1, 32>(values, T(), combine);
  }

  static Lanes<u64, kSummaryWords> summarise(const Args& args, const f32* row) {
    Lanes<f32, 1> best{-__uint_as_float(0x7f800000)};
#pragma unroll 16
    for (int key = lane_index(); key < args.keys; key += 32)
      best[0] = op::max(best[0], load<1>(row + key * args.bias_key)[0]);
    across_warp(best, [](f32 a, f32 b) { return op::max(a, b); });

    Lanes<u64, 2> blocks{};
    Lanes<i32, 2> counts{};              // Of the visible keys, and of those without a bias.
    Lanes<i32, 2> reach{-args.keys, 0};  // Minus the first visible key, and the end.
#pragma unroll 16
    for (int key = lane_index(); key < args.keys; key += 32) {
      const f32 bias = load<1>(row + key * args.bias_key)[0];
      const bool visible = !(bias < best[0] - kHidden);
      const u64 bit = key < 64 * kKeysPerBlock ? u64(1) << key / kKeysPerBlock : 0;
      blocks = {blocks[0] | (visible ? bit : 0), blocks[1] | (bias != 0 ? bit : 0)};
      counts = {counts[0] + visible, counts[1] + (visible && bias == 0)};
      if (visible) reach = {max(reach[0], -key), key + 1};
    }
    across_warp(blocks, [](u64 a, u64 b) { return a | b; });
    across_warp(counts, [](i32 a, i32 b) { return a + b; });
    across_warp(reach, [](i32 a, i32 b) { return max(a, b); });
    const bool is_range = counts[0] == counts[1] && counts[0] == reach[0] + reach[1];
    return {blocks[0], blocks[1], is_range ? u32(-reach[0]) | u64(reach[1]) << 32 : ~u64(0), 0};
  }

  static void run(const Args& args) {
    launch_dependents();
    wait_for_predecessors();
    const i64 row = i64(blockIdx.x) * (Args::kThreads / 32) + threadIdx.x / 32;
    if (row >= args.rows) return;
    const u32 sequence = u32(row) / args.queries;
    const f32* bias = args.bias + sequence / args.heads * args.bias_batch +
                      sequence % args.heads * args.bias_head + u32(row) % args.queries * args.bias_query;
    store<kSummaryWords>(args.summaries + kSummaryWords * row, summarise(args, bias).lane, lane_index() == 0);
  }
};

template <class Args>
inline const u64* summary_of(const Args& args, int batch, int head, int query) {
  const i64 row =
      batch * args.summaries_batch + head * args.summaries_head + min(query, args.summarised_queries - 1);
  return args.summaries + kSummaryWords * row;
}

// The blocks of keys that some queries must visit, in order. There is at least one.
class KeyBlocks {
 public:
  // One lane's share of the summaries of `Count` queries from `first_query` on. It is a step of its own, so
  // that other work can hide its latency.
  template <int Count, class Args>
  static Packed<u64, 2> request(const Args& args, int batch, int head, int first_query) {
    Packed<u64, 2> share;
    if constexpr (Args::kMasked) {
#pragma unroll
      for (int first = 0; first < (Args::kMaskVariesByQuery ? Count : 1); first += 32) {
        const auto one = load<2>(summary_of(args, batch, head, first_query + first + lane_index()));
#pragma unroll
        for (int i = 0; i < 4; ++i) share.word[i] |= one.word[i];
      }
    }
    return share;
  }

  // The whole warp must call this.
  template <class Args>
  KeyBlocks(const Args& args, Packed<u64, 2> share)
      : count_((args.keys + kKeysPerBlock - 1) / kKeysPerBlock) {
    if constexpr (Args::kMasked) {
#pragma unroll
      for (u32& word : share.word) word = or_across_warp(word);
      needed_ = share[0];
      biased_ = share[1];
      skip_hidden();
      if (done()) index_ = count_ - 1;
    }
  }

  bool done() const { return index_ >= count_; }
  int first_key() const { return index_ * kKeysPerBlock; }
  bool is_biased() const { return index_ >= 64 || (biased_ >> index_ & 1); }

  template <bool Masked>
  void next() {
    ++index_;
    if constexpr (Masked) skip_hidden();
  }

 private:
  static u32 or_across_warp(u32 word) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(~0u, word);
#else
    for (int step = 1; step < 32; step *= 2) word |= exchange(word, step);
    return word;
#endif
  }

  void skip_hidden() {
    if (index_ >= 64) return;
    const u64 ahead = needed_ >> index_;
    index_ = ahead != 0 ? index_ + __ffsll(ahead) - 1 : 64;
  }

  u64 needed_ = ~u64(0);
  u64 biased_ = 0;
  int index_ = 0;
  int count_;
};

// The bias of the two rows, `query` and `query + 8`, of which a thread holds a part in an mma's sums.
template <class Args>
class RowBias {
 public:
  RowBias(const Args& args, int batch, int head, int query) : batch_(batch), head_(head), query_(query) {
    if constexpr (Args::kMasked) {
#pragma unroll
      for (int row = 0; row < 2; ++row)
        ranges_[row] =
            load<2>(reinterpret_cast<const i32*>(summary_of(args, batch, head, query + 8 * row) + 2));
    }
  }

  // To the scores of the keys from `first_key` on, in their unscaled units.
  template <int Count>
  void add(const Args& args, f32 (&scores)[Count], int first_key) const {
    const int key = first_key + lane_index() % 4 * 2;
    if (__all_sync(~0u, ranges_[0][0] >= 0 && ranges_[1][0] >= 0)) {
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        const auto& range = ranges_[i / 2 % 2];
        if (u32(key - range[0] + i / 4 * 8 + i % 2) >= u32(range[1] - range[0]))
          scores[i] = -__uint_as_float(0x7f800000);
      }
      return;
    }
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const f32* bias = args.bias + batch_ * args.bias_batch + head_ * args.bias_head +
                        min(query_ + 8 * row, args.queries - 1) * args.bias_query + key * args.bias_key;
#pragma unroll
      for (int i = 0; i < Count / 2; ++i) {
        const int offset = i / 2 * 8 + i % 2;
        const f32 value = load<1>(bias + offset * args.bias_key, key + offset < args.keys)[0];
        // A finite fill stays finite, so that a row hidden whole gets equal weights.
        const f32 limited = value < kLowest && value >= -3.402823466e38f ? kLowest : value;
        scores[i / 2 * 4 + 2 * row + i % 2] += limited * (1 / Args::kScale);
      }
    }
  }

 private:
  static constexpr f32 kLowest = -1e30f;

  int batch_;
  int head_;
  int query_;
  Packed<i32, 2> ranges_[2];
};

}  // namespace ingot::cuda
