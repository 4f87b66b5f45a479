#pragma once
#include "reduce.cuh"

namespace ingot::cuda {

// The running softmax of the two rows of which a thread holds a part, in the layout of an mma's sums.
template <class Args, class Scores>
class RunningSoftmax {
 public:
  // What the sums of values so far must be multiplied by, after the last `add`.
  f32 decay[2];

  // Turns the scores of `Count * 2` keys into weights. `may_be_vast` is the same for the whole warp.
  template <int Count>
  void add(f32 (&scores)[Count], bool may_be_vast) {
    f32 shift[2];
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
      shift[row] = best * kToPowerOfTwo;
    }
    // One multiply-add is faster, but next to a vast bias its rounding would swamp the difference.
    if (may_be_vast) {
#pragma unroll
      for (int i = 0; i < Count; ++i) scores[i] -= top_[i / 2 % 2];
      shift[0] = shift[1] = 0;
    }
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      f32 sum = 0;
#pragma unroll
      for (int i = 2 * row; i < Count; i += 4) {
        scores[i] = op::fast::exp2(scores[i] * kToPowerOfTwo - shift[row]);
        scores[i + 1] = op::fast::exp2(scores[i + 1] * kToPowerOfTwo - shift[row]);
        sum += scores[i] + scores[i + 1];
      }
      total_[row] = total_[row] * decay[row] + sum;
    }
  }

  // What a row's sum of values must be multiplied by at the end; NaN if its softmax is undefined.
  f32 inverse_total(int row) const {
    f32 sum = total_[row] + exchange(total_[row], 1);
    sum += exchange(sum, 2);
    if (Args::kZeroesRowsWithoutKeys && sum == 0) return 0;
    return sum > 0 ? __fdividef(1, sum) : __uint_as_float(0x7fc00000);
  }

  static f32 finish(f32 sum, f32 inverse) {
    return Args::kZeroesUndefinedRows && inverse != inverse ? 0 : sum * inverse;
  }

 private:
  static constexpr f32 kToPowerOfTwo = Scores::kFactor * 1.44269504f;

  f32 top_[2] = {Scores::kFloor, Scores::kFloor};
  f32 total_[2] = {};
};

}  // namespace ingot::cuda
