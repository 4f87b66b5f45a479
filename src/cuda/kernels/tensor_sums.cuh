// A thread's sums in TiledGemm, by mma.sync.
#pragma once

#include "quad_runs.cuh"
#include "tiled_loader.cuh"

namespace ingot::cuda {

// The Epilogue's runs are those of QuadRuns; or, unless Args::kRunsBySquare, a thread's own pairs of columns.
template <TiledShape T, class Element, class Args, class Epilogue>
struct TensorSums {
  using Sum = SumOf<Element>;
  using Quads = QuadRuns<Args, Epilogue>;
  static constexpr int kDown = T.warp_rows() / 16;
  static constexpr int kAcross = T.warp_columns() / 16;
  static constexpr int kRows = 2 * kDown;
  static constexpr int kRuns = Args::kRunsBySquare ? kAcross : 2 * kAcross;
  static constexpr int kCount = 8 * kDown * kAcross;

  static int row(int i) { return first_row() + 8 * i + lane_index() / 4; }
  static int column(int j) {
    return Args::kRunsBySquare ? Quads::column(first_column() + 16 * j) : filter_at(4 * j);
  }
  // Of sums[n]: its row, its row of the weights, and its column. main_loop.cuh explains kQuads.
  static int row_at(int n) { return row(n / (8 * kAcross) * 2 + n / 2 % 2); }
  static int filter_at(int n) {
    return first_column() + n / 4 % (2 * kAcross) * 8 + lane_index() % 4 * 2 + n % 2;
  }
  static int column_at(int n) {
    if constexpr (!Args::kQuads) return filter_at(n);
    return first_column() + n / 8 % kAcross * 16 + lane_index() % 4 * 4 + n / 4 % 2 * 2 + n % 2;
  }

  void begin(u32 stage) { load(fragments_[0], stage, 0); }

  // Each slice of the depth is loaded while the one before is multiplied, also from one step to the next.
  // `turn` frees this stage and awaits the next. `copy(part, parts)` then fills it again, between the last
  // products.
  void add(u32 stage, u32 next, auto turn, auto copy) {
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) {
      const bool is_last = slice + 1 == kSlices;
      if (is_last) turn();
      load(fragments_[(slice + 1) % 2], is_last ? next : stage, (slice + 1) % kSlices);
      Fragments& now = fragments_[slice % 2];
      if constexpr (is_same<Element, f32>) round(now);
#pragma unroll
      for (int i = 0; i < kDown; ++i) {
#pragma unroll
        for (int j = 0; j < 2 * kAcross; ++j) {
          const u32* weights = now.weights[j / 2] + j % 2 * 2;
          warp_mma<Element>(sums + 8 * kAcross * i + 4 * j, now.input[i], weights[0], weights[1]);
        }
        if (is_last) copy(i, kDown);
      }
    }
  }

  auto apply(const Args& args, typename Epilogue::Loaded& loaded, int i, int j) const {
    const Sum* own = sums + 8 * kAcross * (i / 2) + i % 2 * 2;
    if constexpr (Args::kRunsBySquare) {
      return Quads::apply(args, loaded, own + 8 * j);
    } else {
      return Epilogue::apply(args, loaded, {own[4 * j], own[4 * j + 1]});
    }
  }

  Sum sums[kCount] = {};

 private:
  static constexpr int kSlices = kStepBytes / 32;

  struct Fragments {
    u32 input[kDown][4];
    u32 weights[kAcross][4];
  };

  static int first_row() { return index_in_team<T>() / 32 / T.warps_across * T.warp_rows(); }
  static int first_column() { return index_in_team<T>() / 32 % T.warps_across * T.warp_columns(); }

  static void load(Fragments& to, u32 stage, int slice) {
    const int lane = lane_index();
    const u32 input = stage + swizzled(first_row() + lane % 16, 2 * slice + lane / 16);
    const u32 weights =
        stage + swizzled(T.m + first_column() + lane / 16 * 8 + lane % 8, 2 * slice + lane / 8 % 2);
#pragma unroll
    for (int i = 0; i < kDown; ++i) load_matrices(to.input[i], input + 16 * i * kStepBytes);
#pragma unroll
    for (int j = 0; j < kAcross; ++j) load_matrices(to.weights[j], weights + 16 * j * kStepBytes);
  }

  static void round(Fragments& fragments) {
#pragma unroll
    for (u32& word : reinterpret_cast<u32(&)[sizeof fragments / 4]>(fragments)) word = rounded_for_tf32(word);
  }

  Fragments fragments_[2];
};

}  // namespace ingot::cuda
