// The prologue and the epilogue of a product whose sums pass through shared memory, so that any thread can
// finish any of them.
#pragma once
#include "shared.cuh"

namespace ingot::cuda {

template <int Count>
inline f32 sum_over_lanes(f32 value) {
#pragma unroll
  for (int step = 1; step < Count; step *= 2) value += __shfl_xor_sync(~0u, value, step);
  return value;
}

// The values of a prologue, for `Each` rows a warp. Other work can hide the time from `fetch` to `publish`.
template <class Epilogue, int Warps, int Each>
class SharedRowValues {
 public:
  using Prologue = typename Epilogue::Prologue;
  using Values = typename Prologue::Values;

  // Only after wait_for_predecessors.
  void fetch(const auto& args, int first_row, int rows) {
    if constexpr (Prologue::kInputs > 0) {
#pragma unroll
      for (int i = 0; i < Each; ++i) {
        const int row = threadIdx.x / 32 + i * Warps;
#pragma unroll
        for (int n = 0; n < Prologue::kInputs * kLoads; ++n) {
          const int part = n % kLoads * 32 + lane_index();
          parts_[i][n / kLoads][n % kLoads] =
              load<1>(Prologue::parts(args, n / kLoads, first_row + row) + part,
                      row < rows && part < Prologue::kParts)[0];
        }
      }
    }
  }

  void publish(const auto& args, Values* to, int rows) const {
    if constexpr (Prologue::kInputs > 0) {
#pragma unroll
      for (int i = 0; i < Each; ++i) {
        const int row = threadIdx.x / 32 + i * Warps;
        if (row >= rows) break;
        Lanes<f32, Prologue::kInputs> totals = {};
#pragma unroll
        for (int input = 0; input < Prologue::kInputs; ++input) {
#pragma unroll
          for (int n = 0; n < kLoads; ++n) totals[input] += parts_[i][input][n];
          totals[input] = sum_over_lanes<32>(totals[input]);
        }
        const Values values = Prologue::run(args, totals);
        if (lane_index() == 0) to[row] = values;
      }
    }
  }

 private:
  static constexpr int kLoads = (Prologue::kParts + 31) / 32;
  f32 parts_[Each][Prologue::kInputs + 1][kLoads];  // An array cannot be empty.
};

// A thread finishes `Width` neighbouring columns of the result, in every so many of the block's rows. Paired
// columns lie in turns of 8. Args has kColumns, and `bias` if kHasBias.
template <class Args, class Epilogue, int Rows, int Columns, int Width, int Threads>
class BlockEpilogue {
 public:
  using Run = Lanes<f32, Width>;

  BlockEpilogue(const Args& args, int first_row, int rows, int first_column)
      : first_row_(first_row),
        rows_(rows),
        column_(first_column / kHalves + own_result()),
        has_column_(Args::kColumns % Columns == 0 || first_column + own_sum() < Args::kColumns),
        place_(Epilogue::locate(args, first_row + own_row())) {
    if constexpr (Args::kHasBias) {
#pragma unroll
      for (int half = 0; half < kHalves; ++half)
        bias_[half] = load<Width>(args.bias + first_column + own_sum() + 8 * half, has_column_);
    }
    if (!has_column_) column_ = 0;
    Epilogue::load_early(args, column_);
  }

  // Only after wait_for_predecessors.
  void load_operands(const Args& args) { loaded_ = Epilogue::load(args, place_, column_, exists(own_row())); }

  // `sums_at(row, column)` gives a Run. Both count within the block.
  void finish(const Args& args, const typename Epilogue::Prologue::Values* row_values, const auto& sums_at) {
    // A warp's lanes leave together, since they exchange the sums of parts.
    const int row_in_warp = lane_index() / kAcross;
#pragma unroll 1
    for (int row = own_row(); row - row_in_warp < rows_; row += kRowsAtOnce) {
      const auto here = place_;
      auto operands = loaded_;
      if constexpr (Rows > kRowsAtOnce) {
        place_ = Epilogue::locate(args, first_row_ + row + kRowsAtOnce);
        loaded_ = Epilogue::load(args, place_, column_, exists(row + kRowsAtOnce));
      }
      const int read = min(row, rows_ - 1);
      if constexpr (Epilogue::Prologue::kInputs > 0) operands.row_values = row_values[read];
      if constexpr (Epilogue::kPairsColumns) operands.partners = biased(sums_at(read, own_sum() + 8), 1);
      const auto result = Epilogue::apply(args, operands, biased(sums_at(read, own_sum()), 0));
      Epilogue::store(args, here, column_, exists(row), result);
      store_part_sums(args, here, result, exists(row));
      if constexpr (Rows <= kRowsAtOnce) break;
    }
  }

 private:
  static constexpr int kHalves = Epilogue::kPairsColumns ? 2 : 1;
  static constexpr int kAcross = Columns / kHalves / Width;
  static constexpr int kRowsAtOnce = Threads / kAcross;

  static int own_row() { return threadIdx.x / kAcross; }
  static int own_result() { return threadIdx.x % kAcross * Width; }
  static int own_sum() { return own_result() / 8 * 8 * kHalves + own_result() % 8; }
  bool exists(int row) const { return has_column_ && row < rows_; }

  Run biased(Run sums, int half) const {
    if constexpr (Args::kHasBias) {
#pragma unroll
      for (int i = 0; i < Width; ++i) sums[i] += bias_[half][i];
    }
    return sums;
  }

  void store_part_sums(const Args& args, const auto& row, const auto& result, bool valid) const {
    if constexpr (Epilogue::kPartColumns > 0) {
      constexpr int kMembers = Epilogue::kPartColumns / Width;
      static_assert(kMembers <= 32 && Columns % Epilogue::kPartColumns == 0);
#pragma unroll
      for (int i = 0; i < Epilogue::kSums; ++i) {
        const f32 total = sum_over_lanes<kMembers>(result.terms[i]);
        store<1>(Epilogue::sums_of(args, row, i > 0) + u32(column_) / Epilogue::kPartColumns, &total,
                 valid && lane_index() % kMembers == 0);
      }
    }
  }

  int first_row_;
  int rows_;
  int column_;
  bool has_column_;
  typename Epilogue::Row place_;
  typename Epilogue::Loaded loaded_;
  Packed<f32, Width> bias_[kHalves];
};

}  // namespace ingot::cuda
