#include "cpu/kernels/rounded_product.h"

#include <cmath>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/rounded_product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/byte_dot-inl.h"
#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

constexpr int64_t kRun = RoundedRun::kLength;

// Without VNNI. Products of nibbles are so small that a whole run's fit in pairs of i16.
struct NibblesToShorts {
  static constexpr bool kExists = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2;

  static HWY_INLINE Vector multiply_add([[maybe_unused]] Vector a, [[maybe_unused]] Vector b, Vector sum) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    Vector products;
    asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
        : "+v"(sum.raw), "=&v"(products.raw)
        : "v"(a.raw), "v"(b.raw));
#endif
    return sum;
  }
  static HWY_INLINE Vector begin(std::int32_t /*start*/) { return zeros(); }
  static HWY_INLINE Vector end(Vector sum, std::int32_t start) {
    return TwoShorts::multiply_add(sum, as_floats(hn::Set(Integers(), 0x00010001)),
                                   as_floats(hn::Set(Integers(), start)));
  }
};

struct BytesToWords : FourBytes {
  static HWY_INLINE Vector begin(std::int32_t start) { return as_floats(hn::Set(Integers(), start)); }
  static HWY_INLINE Vector end(Vector sum, std::int32_t /*start*/) { return sum; }
};

bool can_multiply_rounded(int bits) { return has_four_bytes() || (bits == 4 && NibblesToShorts::kExists); }

bool has_whole_zero(const CodedPanels& weights) {
  const float zero = weights.zeros.data[0];
  return weights.zero_row_stride == 0 && zero == std::floor(zero) && zero >= 0 && zero < 256;
}

void round_runs(const float* row, int64_t runs, const CodedPanels& weights, RoundedRun* to) {
  constexpr float kLargest = 127;
  const int zero = has_whole_zero(weights) ? static_cast<int>(weights.zeros.data[0]) : 0;
  const int taken_off = zero - (FourBytes::kCentersLeft ? 128 : 0);
  for (const RoundedRun* end = to + runs; to < end; ++to, row += kRun) {
    Vector largest = zeros();
    Vector undefined = zeros();  // NaN if an element is not finite.
    for (int i = 0; i < kRun; i += kLanes) {
      largest = hn::Max(largest, hn::Abs(load(row + i)));
      undefined = hn::MulAdd(load(row + i), zeros(), undefined);
    }
    largest = at_least(hn::MaxOfLanes(Floats(), largest), splat(1e-30F));
    const Vector factor = splat(kLargest) / largest;
    std::int8_t values[kRun];
    Vector total = zeros();
    for (int i = 0; i < kRun; i += kLanes) {
      const IntegerVector rounded = hn::NearestInt(load(row + i) * factor);
      const hn::Rebind<std::int8_t, Integers> bytes;
      hn::StoreU(hn::DemoteTo(bytes, rounded), bytes, values + i);
      total += hn::ConvertTo(Floats(), rounded);
    }
    if (weights.bits == 4) {
      // A word's low nibbles come first, and are those of even depth.
      for (int i = 0; i < kRun; ++i) to->values[i] = values[i / 8 * 8 + i % 4 * 2 + i / 4 % 2];
    } else {
      std::memcpy(to->values, values, kRun);
    }
    to->scale = hn::GetLane(largest) / kLargest + sum_of_lanes(undefined);
    to->total = std::isnan(to->scale) ? 0 : sum_of_lanes(total);
    to->start = -taken_off * static_cast<int>(to->total);
  }
}

[[maybe_unused]] HWY_INLINE Vector splat_four(const std::int8_t* values) {
  float word = 0;
  std::memcpy(&word, values, sizeof word);
  return splat(word);
}

template <class Dot, int Bits, int Rows, int Vectors>
HWY_INLINE void add_run(Vector (&sums)[Rows * Vectors], const RoundedRun* left, int64_t runs,
                        const float* words, int64_t panel_stride) {
  const auto nibble = hn::Set(Words(), 0x0f0f0f0f);
#pragma GCC unroll 8
  for (int quad = 0; quad < kRun / 4; ++quad) {
    Vector weights[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const auto word =
          hn::BitCast(Words(), load(beside(words + quad * Bits / 8 * kPanelWidth, v, panel_stride)));
      weights[v] =
          hn::BitCast(Floats(), Bits == 8 ? word : (quad % 2 == 0 ? word : hn::ShiftRight<4>(word)) & nibble);
    }
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      const Vector four = splat_four(left[r * runs].values + 4 * quad);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v)
        sums[r * Vectors + v] = Dot::multiply_add(weights[v], four, sums[r * Vectors + v]);
    }
  }
}

template <class Dot, int Bits, int Rows, int Vectors>
HWY_NOINLINE void multiply_rounded_tile(const Product& product, const RoundedRun* left,
                                        const CodedPanels& given, int64_t row, int64_t column) {
  constexpr int64_t kPanelsAhead = kStripWidth / kPanelWidth;
  const CodedPanels weights = given;
  const int64_t runs = product.depth / kRun;
  const int64_t runs_of_block = weights.block / kRun;
  const bool has_zeros = !has_whole_zero(weights);
  const float* words = column_of(weights.codes, column);
  const float* scales = column_of(weights.scales, column);
  const float* zero_points = column_of(weights.zeros, column);

  // GCC keeps these in registers only if every loop over them is unrolled early, as the pragmas ask.
  Vector totals[Rows * Vectors];
#pragma GCC unroll 16
  for (Vector& total : totals) total = zeros();
  left += row * runs;
  for (int64_t run = 0, left_in_block = runs_of_block; run < runs;
       ++run, ++left, words += Bits * kPanelWidth) {
    if (row == 0) {
      for (int v = 0; v < Vectors; v += std::max<int>(kPanelWidth / kLanes, 1)) {
        for (int line = 0; line < Bits; ++line)
          prefetch_far(beside(words + kPanelsAhead * weights.codes.stride + line * kPanelWidth, v,
                              weights.codes.stride));
        prefetch_far(beside(scales + kPanelsAhead * weights.scales.stride, v, weights.scales.stride));
      }
    }
    Vector sums[Rows * Vectors];
#pragma GCC unroll 16
    for (int i = 0; i < Rows * Vectors; ++i) sums[i] = Dot::begin(left[i / Vectors * runs].start);
    add_run<Dot, Bits, Rows, Vectors>(sums, left, runs, words, weights.codes.stride);
#pragma GCC unroll 16
    for (int i = 0; i < Rows * Vectors; ++i)
      sums[i] = hn::ConvertTo(Floats(), as_integers(Dot::end(sums[i], left[i / Vectors * runs].start)));
    if (has_zeros) {
#pragma GCC unroll 16
      for (int i = 0; i < Rows * Vectors; ++i) {
        const Vector zero = load(beside(zero_points, i % Vectors, weights.zeros.stride));
        sums[i] = hn::NegMulAdd(zero, splat(left[i / Vectors * runs].total), sums[i]);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < Rows * Vectors; ++i) {
      const Vector scale =
          load(beside(scales, i % Vectors, weights.scales.stride)) * splat(left[i / Vectors * runs].scale);
      totals[i] = hn::MulAdd(sums[i], scale, totals[i]);
    }
    if (--left_in_block > 0) continue;
    left_in_block = runs_of_block;
    scales += kPanelWidth;
    zero_points += weights.zero_row_stride;
  }

  Vector results[Rows][Vectors];
  start_sums(results, product, row, column);
#pragma GCC unroll 16
  for (int i = 0; i < Rows * Vectors; ++i) results[i / Vectors][i % Vectors] += totals[i];
  finish_sums(results, product, row, column);
}

template <class Dot, int Bits, int Vectors>
void multiply_rounded_columns(const Product& product, const RoundedRun* left, const CodedPanels& weights,
                              int64_t column) {
  // Each sum takes two registers.
  constexpr int kRows = kRegisters == 32 ? 6 : 3;
  int64_t row = 0;
  for (; row + kRows <= product.rows; row += kRows)
    multiply_rounded_tile<Dot, Bits, kRows, Vectors>(product, left, weights, row, column);
  for (; row + 2 <= product.rows; row += 2)
    multiply_rounded_tile<Dot, Bits, 2, Vectors>(product, left, weights, row, column);
  if (row < product.rows) multiply_rounded_tile<Dot, Bits, 1, Vectors>(product, left, weights, row, column);
}

template <class Dot, int Bits>
void multiply_rounded_with(const Product& product, const RoundedRun* left, const CodedPanels& weights) {
  int64_t column = 0;
  for (; column + kLanes < product.columns; column += int64_t{2} * kLanes)
    multiply_rounded_columns<Dot, Bits, 2>(product, left, weights, column);
  if (column < product.columns) multiply_rounded_columns<Dot, Bits, 1>(product, left, weights, column);
}

void multiply_rounded_strip([[maybe_unused]] const Product& product, [[maybe_unused]] const RoundedRun* left,
                            [[maybe_unused]] const CodedPanels& weights) {
  if constexpr (NibblesToShorts::kExists) {
    if (!has_four_bytes()) return multiply_rounded_with<NibblesToShorts, 4>(product, left, weights);
  }
  if constexpr (FourBytes::kNeeds != Extension::none)
    (weights.bits == 4 ? multiply_rounded_with<BytesToWords, 4>
                       : multiply_rounded_with<BytesToWords, 8>)(product, left, weights);
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

bool has_rounded_product(int bits) { return INGOT_DISPATCH(can_multiply_rounded)(bits); }

void round_row(const float* row, std::int64_t runs, const CodedPanels& weights, RoundedRun* to) {
  INGOT_DISPATCH(round_runs)(row, runs, weights, to);
}

void multiply_rounded(const Product& product, const RoundedRun* left, const CodedPanels& weights) {
  INGOT_DISPATCH(multiply_rounded_strip)(product, left, weights);
}

}  // namespace ingot::cpu
#endif
