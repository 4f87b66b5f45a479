// What a product's kernel does for a prologue, and for an epilogue that reduces. In the layout of an mma's
// sums, the four lanes of a quad share a row, and the whole warp must call these.
#pragma once

#include "storage.cuh"

namespace ingot::cuda {

inline f32 sum_over_quad(f32 value) {
  value += __shfl_xor_sync(~0u, value, 1);
  return value + __shfl_xor_sync(~0u, value, 2);
}

// The row values of some rows. Other work can hide the time from `fetch` to `finish`.
template <class Epilogue, int Rows>
class RowValues {
 public:
  // `row_of(i)` is negative if there is no such row. Only after wait_for_predecessors.
  void fetch(const auto& args, auto row_of) {
    if constexpr (Prologue::kInputs > 0) {
#pragma unroll
      for (int i = 0; i < Rows; ++i) {
        const int row = row_of(i);
#pragma unroll
        for (int n = 0; n < Prologue::kInputs * kLoads; ++n) {
          const int part = (n % kLoads * 4 + lane_index() % 4) * kWidth;
          parts_[i][n / kLoads][n % kLoads] = load<kWidth>(Prologue::parts(args, n / kLoads, row) + part,
                                                           row >= 0 && part < Prologue::kParts);
        }
        if constexpr (!kHoldsParts) finish_row(args, i);
      }
    }
  }

  void finish(const auto& args) {
    if constexpr (Prologue::kInputs > 0 && kHoldsParts) {
#pragma unroll
      for (int i = 0; i < Rows; ++i) finish_row(args, i);
    }
  }

  void give(typename Epilogue::Loaded& loaded, int i) const {
    if constexpr (Prologue::kInputs > 0) loaded.row_values = values_[i];
  }

 private:
  using Prologue = typename Epilogue::Prologue;
  static constexpr int kWidth = Prologue::kParts % 16 == 0 ? 4 : Prologue::kParts % 8 == 0 ? 2 : 1;
  static constexpr int kLoads = (Prologue::kParts + 4 * kWidth - 1) / (4 * kWidth);
  static constexpr bool kHoldsParts = Prologue::kParts <= 64;  // More would take too many registers.

  void finish_row(const auto& args, int i) {
    Lanes<f32, Prologue::kInputs> totals;
#pragma unroll
    for (int input = 0; input < Prologue::kInputs; ++input)
      totals[input] = sum_over_quad(sum_of(parts_[i][input]));
    values_[i] = Prologue::run(args, totals);
  }

  static f32 sum_of(const auto& loads) {
    Lanes<f32, kWidth> sums;
#pragma unroll
    for (int n = 0; n < kLoads * kWidth; ++n)
      sums[n % kWidth] = n < kWidth ? loads[0][n] : sums[n % kWidth] + loads[n / kWidth][n % kWidth];
#pragma unroll
    for (int n = 1; n < kWidth; ++n) sums[0] += sums[n];
    return sums[0];
  }

  Packed<f32, kWidth> parts_[Rows][Prologue::kInputs + 1][kLoads];  // An array cannot be empty.
  typename Prologue::Values values_[Rows];
};

// The sums of one part of a row, while its columns pass.
template <class Epilogue>
class PartSums {
 public:
  static constexpr bool kExist = Epilogue::kPartColumns > 0;

  void add(const typename Epilogue::Result& result) {
    if constexpr (kExist) {
#pragma unroll
      for (int i = 0; i < Epilogue::kSums; ++i) sums_[i] += result.terms[i];
    }
  }

  // Begins the next part too. With two sums, even lanes finish the first and odd lanes the second.
  void store(const auto& args, const typename Epilogue::Row& row, int part, bool valid) {
    if constexpr (kExist) {
      const bool takes_last = Epilogue::kSums > 1 && lane_index() % 2 == 1;
      const f32 first = sums_[0];
      const f32 last = sums_[Epilogue::kSums - 1];
      f32 total = (takes_last ? last : first) + __shfl_xor_sync(~0u, takes_last ? first : last, 1);
      total += __shfl_xor_sync(~0u, total, 2);
      cuda::store<1>(Epilogue::sums_of(args, row, takes_last) + part, &total,
                     valid && lane_index() % 4 < Epilogue::kSums);
      sums_[0] = sums_[1] = 0;
    }
  }

 private:
  static_assert(Epilogue::kSums <= 2);
  f32 sums_[2] = {};
};

}  // namespace ingot::cuda
