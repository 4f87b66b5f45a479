// How a thread finishes its share of one row of a 16x16 square of an mma's sums, when it stores from
// registers.
#pragma once

#include "fused_rows.cuh"

namespace ingot::cuda {

// The Epilogue has four lanes, or two if it pairs columns. main_loop.cuh explains kQuads.
template <class Args, class Epilogue>
struct QuadRuns {
  // Where the thread's run begins in the result, for a square that begins at that column of the sums.
  static int column(int square) {
    const int lane = lane_index() % 4;
    if constexpr (Epilogue::kPairsColumns) return square / 2 + 2 * lane;
    return square + (Args::kQuads ? 4 * lane : lane % 2 * 8 + (lane & 2) * 2);
  }

  static int sum_column(int column) { return Epilogue::kPairsColumns ? 2 * column : column; }

  // `sums` are its two of the square's left half. Those of the right half come four later.
  template <class Sum>
  static auto apply(const Args& args, typename Epilogue::Loaded& loaded, const Sum* sums) {
    if constexpr (Epilogue::kPairsColumns) {
      loaded.partners = {sums[4], sums[5]};
      return Epilogue::apply(args, loaded, {sums[0], sums[1]});
    } else {
      return Epilogue::apply(args, loaded, trade(sums, sums + 4));
    }
  }

 private:
  // Neighbouring lanes trade a pair of columns, so that a quad's accesses fill a whole 32-byte sector.
  template <class Sum>
  static Lanes<Sum, 4> trade(const Sum* left, const Sum* right) {
    if constexpr (Args::kQuads) return {left[0], left[1], right[0], right[1]};
    const bool odd = lane_index() % 2;
    Lanes<Sum, 4> run;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const Sum got = __shfl_xor_sync(~0u, odd ? left[i] : right[i], 1);
      run[i] = odd ? got : left[i];
      run[2 + i] = odd ? right[i] : got;
    }
    return run;
  }
};

}  // namespace ingot::cuda
