#pragma once
#include "reduce.cuh"

namespace ingot::cuda {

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

  // What a row's sum of values must be multiplied by at the end; NaN if its softmax is undefined.
  f32 inverse_total(int row) const {
    f32 sum = total_[row] + exchange(total_[row], 1);
    sum += exchange(sum, 2);
    return sum > 0 ? __fdividef(1, sum) : __uint_as_float(0x7fc00000);
  }

  static f32 finish(f32 sum, f32 inverse) {
    return Args::kZeroUndefinedRows && inverse != inverse ? 0 : sum * inverse;
  }

 private:
  static constexpr f32 kToPowerOfTwo = Args::kScale * 1.44269504f;

  // One multiply-add is faster, but next to a vast bias its rounding would swamp the difference.
  static f32 weight(f32 score, f32 best) {
    return op::fast::exp2(Args::kMasked ? (score - best) * kToPowerOfTwo
                                        : score * kToPowerOfTwo - best * kToPowerOfTwo);
  }

  f32 top_[2] = {-1e37f, -1e37f};
  f32 total_[2] = {};
};

}  // namespace ingot::cuda
