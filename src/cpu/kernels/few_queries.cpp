#include "cpu/kernels/few_queries.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/few_queries.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

constexpr int kMostQueriesAtOnce = 4;

HWY_INLINE void fetch_row(const KeyRows& rows, int64_t row) {
  constexpr int kFloatsOfLine = 16;
  if (row >= rows.count) return;
  for (int64_t i = 0; i < rows.depth; i += kFloatsOfLine) prefetch_far(rows.rows.row<float>(row) + i);
}

template <int Queries>
void score_with(const Tile& queries, const KeyRows& given, const KeyRows& next, const Tile& scores) {
  const KeyRows keys = given;
  const KeyRows upcoming = next;
  for (int64_t key = 0; key < keys.count; ++key) {
    fetch_row(upcoming, key);
    Vector sums[Queries];
#pragma GCC unroll 4
    for (Vector& sum : sums) sum = zeros();
    for (int64_t i = 0; i < keys.depth; i += kLanes) {
      const Vector part = load_up_to(keys.rows.row<float>(key) + i, keys.depth - i);
#pragma GCC unroll 4
      for (int q = 0; q < Queries; ++q) sums[q] = hn::MulAdd(load(queries.row<float>(q) + i), part, sums[q]);
    }
#pragma GCC unroll 4
    for (int q = 0; q < Queries; ++q) scores.row<float>(q)[key] = sum_of_lanes(sums[q]);
  }
}

template <int Queries, int Vectors>
HWY_INLINE void add_columns(const Tile& weights, const KeyRows& values, const KeyRows& upcoming,
                            const Tile& totals, int64_t column) {
  Vector sums[Queries * Vectors];
#pragma GCC unroll 16
  for (int i = 0; i < Queries * Vectors; ++i)
    sums[i] = load(totals.row<float>(i / Vectors) + column + i % Vectors * kLanes);
  for (int64_t key = 0; key < values.count; ++key) {
    if (column == 0) fetch_row(upcoming, key);
    const float* row = values.rows.row<float>(key) + column;
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const Vector part = Vectors > 1 ? load(row + v * kLanes) : load_up_to(row, values.depth - column);
#pragma GCC unroll 4
      for (int q = 0; q < Queries; ++q)
        sums[q * Vectors + v] = hn::MulAdd(splat(weights.row<float>(q)[key]), part, sums[q * Vectors + v]);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < Queries * Vectors; ++i)
    store(sums[i], totals.row<float>(i / Vectors) + column + i % Vectors * kLanes);
}

template <int Queries>
void add_with(const Tile& weights, const KeyRows& given, const KeyRows& next, const Tile& sums) {
  constexpr int kVectors = kRegisters == 32 ? 4 : 2;
  const KeyRows values = given;
  const KeyRows upcoming = next;
  int64_t column = 0;
  for (; column + kVectors * kLanes <= values.depth; column += int64_t{kVectors} * kLanes)
    add_columns<Queries, kVectors>(weights, values, upcoming, sums, column);
  for (; column < values.depth; column += kLanes)
    add_columns<Queries, 1>(weights, values, upcoming, sums, column);
}

using QueryKernel = void (*)(const Tile&, const KeyRows&, const KeyRows&, const Tile&);

void for_all_queries(const QueryKernel (&kernels)[kMostQueriesAtOnce], const Tile& from, int64_t count,
                     const KeyRows& rows, KeyRows upcoming, const Tile& to) {
  for (int64_t first = 0; first < count; first += kMostQueriesAtOnce, upcoming.count = 0) {
    kernels[HWY_MIN(count - first, kMostQueriesAtOnce) - 1](tile_of(from.row<float>(first), from.row_stride),
                                                            rows, upcoming,
                                                            tile_of(to.row<float>(first), to.row_stride));
  }
}

void score_all(const Tile& queries, int64_t count, const KeyRows& keys, const KeyRows& upcoming,
               const Tile& scores) {
  for_all_queries({score_with<1>, score_with<2>, score_with<3>, score_with<4>}, queries, count, keys,
                  upcoming, scores);
}

void add_all(const Tile& weights, int64_t count, const KeyRows& values, const KeyRows& upcoming,
             const Tile& sums) {
  for_all_queries({add_with<1>, add_with<2>, add_with<3>, add_with<4>}, weights, count, values, upcoming,
                  sums);
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void score_keys(const Tile& queries, std::int64_t query_count, const KeyRows& keys, const KeyRows& upcoming,
                const Tile& scores) {
  INGOT_DISPATCH(score_all)(queries, query_count, keys, upcoming, scores);
}

void add_weighted_values(const Tile& weights, std::int64_t query_count, const KeyRows& values,
                         const KeyRows& upcoming, const Tile& sums) {
  INGOT_DISPATCH(add_all)(weights, query_count, values, upcoming, sums);
}

}  // namespace ingot::cpu
#endif
