// A thread's sums in TiledGemm, by mma.sync.
#pragma once

#include "tiled_loader.cuh"

namespace ingot::cuda {

// The Epilogue has Args::kLanes lanes. Where those are more than two, the loader or the packing has ordered
// the weights.
template <TiledShape T, class Element, class Args, class Epilogue>
struct TensorSums {
  using Sum = SumOf<Element>;

  static constexpr int kDown = T.warp_rows() / 16;
  static constexpr int kAcross = T.warp_columns() / 16;
  static constexpr int kRows = 2 * kDown;
  static constexpr int kRunSums = Epilogue::kPairsColumns ? 4 : Args::kLanes;
  static constexpr int kRuns = 4 * kAcross / kRunSums;
  static constexpr int kRunColumns = 4 * kRunSums;  // Of a quad's runs.
  static constexpr int kCount = 8 * kDown * kAcross;

  static int row(int i) { return first_row() + 8 * i + lane_index() / 4; }
  static int column(int j) {
    return (first_column() + kRunColumns * j) / (kRunSums / Args::kLanes) + lane_index() % 4 * Args::kLanes;
  }
  // Of sums[n]: its row, its row of the weights, and its column.
  static int row_at(int n) { return row(n / (8 * kAcross) * 2 + n / 2 % 2); }
  static int filter_at(int n) { return Args::kQuads ? place_at(n) : column_at(n); }
  static int column_at(int n) {
    constexpr int kPairs = Args::kLanes / 2;
    const int pair = n / 4 % (2 * kAcross);
    return first_column() + (pair / kPairs * 4 + lane_index() % 4) * Args::kLanes + pair % kPairs * 2 + n % 2;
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
    const Sum* own = sums + 8 * kAcross * (i / 2) + i % 2 * 2 + 2 * kRunSums * j;
    if constexpr (Epilogue::kPairsColumns) loaded.partners = {own[4], own[5]};
    Lanes<Sum, Args::kLanes> run;
#pragma unroll
    for (int l = 0; l < Args::kLanes; ++l) run[l] = own[l / 2 * 4 + l % 2];
    return Epilogue::apply(args, loaded, run);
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

  static int place_at(int n) {
    return first_column() + n / 4 % (2 * kAcross) * 8 + lane_index() % 4 * 2 + n % 2;
  }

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
