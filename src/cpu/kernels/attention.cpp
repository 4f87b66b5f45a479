#include "cpu/kernels/attention.h"

#include <cmath>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/attention.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// Returns the largest score in every lane. A NaN may be passed over, since it spoils the total anyway.
HWY_INLINE Vector scale_row(float* scores, int64_t keys, Vector scale) {
  const Vector lowest = splat(-INFINITY);
  Vector largest = lowest;
  Vector other_largest = lowest;  // Two chains halve the wait for each maximum.
  int64_t i = 0;
  for (; i + kLanes <= keys; i += kLanes) {
    const Vector score = load(scores + i) * scale;
    store(score, scores + i);
    const Vector larger = hn::Max(other_largest, score);
    other_largest = largest;
    largest = larger;
  }
  if (i < keys) {
    Vector score = load(scores + i) * scale;
    score = hn::IfThenElse(hn::FirstN(Floats(), keys - i), score, lowest);
    store(score, scores + i);
    largest = hn::Max(largest, score);
  }
  return hn::MaxOfLanes(Floats(), hn::Max(largest, other_largest));
}

HWY_INLINE Vector exp_below(Vector x, Vector top) { return exp2((x - top) * splat(kLog2E)); }

void weigh_block(const Tile& scores, int64_t queries, int64_t keys, float scale,
                 const RunningSoftmax& running) {
  // Two passes over the rows, so that the long wait for one row's maximum overlaps with the next row.
  constexpr int64_t kRowsAtOnce = 8;
  float tops[kRowsAtOnce];
  for (int64_t first = 0; first < queries; first += kRowsAtOnce) {
    const int64_t end = HWY_MIN(queries, first + kRowsAtOnce);
    for (int64_t row = first; row < end; ++row) {
      const Vector largest = scale_row(scores.row<float>(row), keys, splat(scale));
      tops[row - first] = hn::GetLane(hn::Max(largest, splat(running.largest[row])));
    }
    for (int64_t row = first; row < end; ++row) {
      // While every score is -infinity, any shift but that one gives the right weights, which are zeros.
      const Vector top = splat(tops[row - first] == -INFINITY ? 0 : tops[row - first]);
      auto* weights = scores.row<float>(row);
      Vector total = zeros();
      for (int64_t i = 0; i < keys; i += kLanes) {
        const Vector weight = exp_below(load(weights + i), top);
        store(weight, weights + i);
        total += weight;
      }
      const Vector decay = exp_below(splat(running.largest[row]), top);
      running.largest[row] = tops[row - first];
      running.total[row] = running.total[row] * hn::GetLane(decay) + sum_of_lanes(total);
      auto* values = running.values.row<float>(row);
      for (int64_t i = 0; i < running.value_depth; i += kLanes) store(load(values + i) * decay, values + i);
    }
  }
}

void normalize_rows(const RunningSoftmax& running, int64_t queries, ZeroRows zero_rows, const Tile& result) {
  for (int64_t row = 0; row < queries; ++row) {
    const float total = running.total[row];
    const bool is_zeroed = zero_rows == ZeroRows::all_undefined
                               ? !(total > 0)
                               : zero_rows == ZeroRows::without_keys && total == 0;
    const Vector factor = splat(1 / total);
    const float* values = running.values.row<float>(row);
    for (int64_t i = 0; i < running.value_depth; i += kLanes) {
      const Vector value = is_zeroed ? zeros() : load(values + i) * factor;
      store_up_to(value, result.row<float>(row) + i, running.value_depth - i);
    }
  }
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void weigh_scores(const Tile& scores, std::int64_t queries, std::int64_t keys, float scale,
                  const RunningSoftmax& running) {
  INGOT_DISPATCH(weigh_block)(scores, queries, keys, scale, running);
}

void finish_softmax(const RunningSoftmax& running, std::int64_t queries, ZeroRows zero_rows,
                    const Tile& result) {
  INGOT_DISPATCH(normalize_rows)(running, queries, zero_rows, result);
}

}  // namespace ingot::cpu
#endif
