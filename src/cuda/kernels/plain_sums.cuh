// A thread's sums in TiledGemm, by plain multiply-adds. The Epilogue has one lane.
#pragma once

#include "tiled_loader.cuh"

namespace ingot::cuda {

// A thread has every fourth row and every eighth column of its warp's. Lanes that read the same row of either
// operand are at most two apart, which lets shared memory serve half a warp at once.
template <TiledShape T, class Element, class Args, class Epilogue>
struct PlainSums {
  using Sum = f32;
  static constexpr int kRows = T.warp_rows() / 4;
  static constexpr int kRuns = T.warp_columns() / 8;
  static constexpr int kCount = kRows * kRuns;

  static int row(int i) {
    return index_in_team<T>() / 32 / T.warps_across * T.warp_rows() + lane_index() / 16 * 2 +
           lane_index() % 2 + 4 * i;
  }
  static int column(int j) {
    return index_in_team<T>() / 32 % T.warps_across * T.warp_columns() + lane_index() / 2 % 8 + 8 * j;
  }
  // Of sums[n]: its row, its row of the weights, and its column.
  static int row_at(int n) { return row(n / kRuns); }
  static int filter_at(int n) { return column(n % kRuns); }
  static int column_at(int n) { return filter_at(n); }

  void begin(u32 /*stage*/) {}

  void add(u32 stage, u32 /*next*/, auto turn, auto copy) {
#pragma unroll 2
    for (int group = 0; group < 8 * kGroups; ++group) {
      Lanes<f32, 4> weights[kRuns];
#pragma unroll
      for (int j = 0; j < kRuns; ++j)
        weights[j] = load_group(stage + (T.m + 8 * j) * kStepBytes, column(0), group);

#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        const Lanes<f32, 4> inputs = load_group(stage + i / 2 * 8 * kStepBytes, row(i % 2), group);
#pragma unroll
        for (int n = 0; n < 4 * kRuns; ++n) {
          f32& sum = sums[i * kRuns + n % kRuns];
          sum = fmaf(inputs[n / kRuns], weights[n % kRuns][n / kRuns], sum);
        }
      }
    }
    turn();
    copy(0, 1);
  }

  auto apply(const Args& args, const typename Epilogue::Loaded& loaded, int i, int j) const {
    return Epilogue::apply(args, loaded, {sums[i * kRuns + j]});
  }

  f32 sums[kCount] = {};

 private:
  // A chunk has one group of four f32, or two groups of 16-bit floats.
  static constexpr int kGroups = 4 / sizeof(Element);

  static Lanes<f32, 4> load_group(u32 tile, int row, int group) {
    const u32 chunk = tile + swizzled(row, group / kGroups);
    if constexpr (kGroups == 1) {
      return bit_cast<Lanes<f32, 4>>(load_shared(chunk));
    } else {
      Packed<Element, 4> halves;
      load_shared(halves.word, chunk + group % 2 * 8);
      return {halves[0], halves[1], halves[2], halves[3]};
    }
  }
};

}  // namespace ingot::cuda
