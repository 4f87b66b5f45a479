// From attention's products to its scores: which keys some queries must visit, and the score program and the
// mask for the two rows of which a thread holds a part.
#pragma once
#include "reduce.cuh"

namespace ingot::cuda {

struct ScorePlace {
  int batch;
  int head;
  int query;
  int key;
  // The key before it is clamped, as a multiple of 8 and the rest. All threads of a warp have the same
  // multiple.
  u32 key_eights;
  u32 key_rest;
};

// Plain C++, so that the compiler shares what neighbouring scores have in common.
template <class T>
inline auto read_if(bool valid, const T* from) {
  using Wide = typename Storage<T>::Wide;
  if (!valid) return Wide();
  const T element = *from;
  u64 bits = 0;
  memcpy(&bits, &element, sizeof element);
  return Storage<T>::decode(bits);
}

// As base/visible_keys.h.
struct VisibleKeys {
  int first;
  int end;
  bool is_plain;

  template <class Args>
  static VisibleKeys of(const Args& args, int batch, int head, int query) {
    if constexpr (Args::kMasked) {
      constexpr int kPositionBits = 31;
      const i64 row = batch * args.visible_batch + head * args.visible_head +
                      min(query, args.queries - 1) * args.visible_query;
      const u64 word = load<1>(args.visible + row)[0];
      // The tuner runs kernels on noise.
      const int end = min(int(word >> kPositionBits) & 0x7fffffff, args.keys);
      return {min(int(word) & 0x7fffffff, end), end, word >> 2 * kPositionBits != 0};
    } else {
      return {0, args.keys, true};
    }
  }
};

// The blocks of `Keys` keys that some queries must visit, in order. There is at least one.
template <int Keys, class Args>
class KeyBlocks {
 public:
  // One lane's share of what `Count` queries from `first_query` on can see. It is a step of its own, so that
  // other work can hide its latency.
  template <int Count>
  static VisibleKeys request(const Args& args, int batch, int head, int first_query) {
    VisibleKeys share = VisibleKeys::of(args, batch, head, first_query + lane_index());
#pragma unroll
    for (int first = 32; first < (Args::kMaskVariesByQuery ? Count : 0); first += 32) {
      const VisibleKeys more = VisibleKeys::of(args, batch, head, first_query + first + lane_index());
      share = {min(share.first, more.first), max(share.end, more.end), share.is_plain && more.is_plain};
    }
    return share;
  }

  // The whole warp must call these two.
  static bool are_plain(VisibleKeys share) { return __all_sync(~0u, share.is_plain); }
  explicit KeyBlocks(VisibleKeys share) : end_(max(largest_in_warp(share.end), 1)) {
    index_ = u32(min(-largest_in_warp(-share.first), end_ - 1)) / Keys;
  }

  bool done() const { return first_key() >= end_; }
  // Masked so that the compiler knows that it is a multiple, and not negative.
  int first_key() const { return index_ * Keys & (0x80000000u - Keys); }
  void next() { ++index_; }

 private:
  static int largest_in_warp(int value) {
    if constexpr (!Args::kMasked) return value;
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(~0u, value);
#else
    for (int step = 1; step < 32; step *= 2) value = max(value, exchange(value, step));
    return value;
#endif
  }

  int end_;
  u32 index_;
};

// The rows `query` and `query + 8`, in the layout of an mma's sums.
template <class Args, class Programs>
class RowScores {
 public:
  // Below every finite score. Where the scores are not vast, its product with a factor is finite.
  static constexpr f32 kFloor = Programs::kChangesScores ? -3.402823466e38f : -1e37f;
  // What `finish` leaves for the softmax to multiply by.
  static constexpr f32 kFactor = Programs::kChangesScores ? 1 : Args::kScale;

  RowScores(const Args& args, int batch, int head, int query)
      : batch_(batch),
        head_(head),
        query_(query),
        seen_{VisibleKeys::of(args, batch, head, query), VisibleKeys::of(args, batch, head, query + 8)} {
#pragma unroll
    for (int i = 0; i < Programs::kKept; ++i) kept_[i] = Programs::keep(args, place(args, 0, i));
  }

  // Whether the mask is more than a range for any of the warp's rows. The whole warp must call this.
  bool has_holes() const {
    return Programs::kHasMask && !__all_sync(~0u, seen_[0].is_plain && seen_[1].is_plain);
  }

  static bool may_be_vast(bool has_holes) { return Programs::kChangesScores || has_holes; }

  // Turns the products with the keys from `first_key` on into scores.
  template <int Count>
  void finish(const Args& args, f32 (&scores)[Count], int first_key, bool has_holes) const {
    if constexpr (Programs::kChangesScores) {
#pragma unroll
      for (int i = 0; i < Count; ++i)
        scores[i] = Programs::score(args, place(args, first_key, i), scores[i] * Args::kScale,
                                    kept_[i % Programs::kKept]);
    }
    if (has_holes) apply_mask(args, scores, first_key);

    if constexpr (Args::kHasWholeBlocks && !Args::kMasked) return;
    const bool is_cut = first_key < max(seen_[0].first, seen_[1].first) ||
                        first_key + 2 * Count > min(seen_[0].end, seen_[1].end);
    if (Args::kMasked ? __any_sync(~0u, is_cut) : is_cut) {
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        const VisibleKeys& seen = seen_[i / 2 % 2];
        if (u32(key_of(first_key, i) - seen.first) >= u32(seen.end - seen.first))
          scores[i] = -__uint_as_float(0x7f800000);
      }
    }
  }

 private:
  template <int Count>
  void apply_mask(const Args& args, f32 (&scores)[Count], int first_key) const {
    if constexpr (Programs::kHasLongCondition) {
      const u64 conditions = conditions_of<Count>(args, first_key);
#pragma unroll
      for (int i = 0; i < Count; ++i)
        scores[i] =
            masked(scores[i], conditions >> i & 1 ? Programs::if_true(args) : Programs::if_false(args));
    } else {
#pragma unroll
      for (int i = 0; i < Count; ++i)
        scores[i] = masked(scores[i], Programs::mask(args, place(args, opaque(first_key, i), i)));
    }
  }

  // A bit for each score. Unrolled, a long condition would be most of the kernel, and take seconds to
  // compile.
  template <int Count>
  u64 conditions_of(const Args& args, int first_key) const {
    static_assert(Count <= 64);
    constexpr int kAtOnce = 2;
    u64 conditions = 0;
#pragma unroll 1
    for (int done = 0; done < Count; done += kAtOnce) {
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i)
        conditions |= u64(Programs::condition(args, place(args, opaque(first_key, i), done | i)))
                      << (done | i);
    }
    return conditions;
  }

  // Keeps the compiler from preparing, in registers that the usual path needs, what only the mask's path
  // does.
  static int opaque(int first_key, int i) {
    constexpr int kAtOnce = 16;
    asm volatile("" : "+r"(first_key));
    if (i % kAtOnce == 0) __syncwarp();
    return first_key;
  }

  static int key_of(int first_key, int i) { return first_key | i / 4 * 8 | lane_index() % 4u * 2 | i % 2; }

  ScorePlace place(const Args& args, int first_key, int i) const {
    const int key = key_of(first_key, i);
    return {batch_,
            head_,
            min(query_ + i / 2 % 2 * 8, args.queries - 1),
            Args::kHasWholeBlocks ? key : min(key, args.keys - 1),
            u32(first_key | i / 4 * 8),
            lane_index() % 4u * 2 | i % 2};
  }

  // As Attention::kHides says. A finite fill stays finite, so that a row hidden whole gets equal weights.
  static f32 masked(f32 score, f32 mask) {
    constexpr f32 kLowest = -1e30f;
    const f32 limited = (mask < kLowest && mask >= -3.402823466e38f ? kLowest : mask) * (1 / kFactor);
    return mask <= -1e20f ? limited : score + limited;
  }

  int batch_;
  int head_;
  int query_;
  VisibleKeys seen_[2];
  f32 kept_[Programs::kKept];  // What the score program reads alike in every block of keys.
};

}  // namespace ingot::cuda
