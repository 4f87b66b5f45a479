#include "cpu/kernels/coded_product.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/coded_product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// One vector's worth of columns, walked down the depth.
template <int Bits>
class Decoder {
 public:
  static constexpr int64_t kCodesPerWord = 32 / Bits;

  // An implicit constructor would not be compiled for the instruction set.
  HWY_INLINE Decoder() : scale_(zeros()), offset_(zeros()), word_(hn::Zero(Words())) {}

  HWY_INLINE void start_block(const float* scales, const float* zero_points) {
    scale_ = load(scales);
    offset_ = hn::Neg(load(zero_points)) * scale_;
  }

  HWY_INLINE void start_word(const float* words) { word_ = hn::BitCast(Words(), load(words)); }

  HWY_INLINE Vector next_weight() {
    const Vector weight = hn::MulAdd(lowest_code(), scale_, offset_);
    word_ = hn::ShiftRight<Bits>(word_);
    return weight;
  }

 private:
  HWY_INLINE Vector lowest_code() const {
#if HWY_TARGET == HWY_AVX3
    // The instruction reads just the lowest four bits of each index.
    if (Bits == 4) return {_mm512_maskz_permutexvar_ps(0xffff, word_.raw, hn::Iota(Floats(), 0).raw)};
#endif
    return hn::ConvertTo(Floats(), hn::BitCast(Integers(), word_ & hn::Set(Words(), (1 << Bits) - 1)));
  }

  Vector scale_;
  Vector offset_;
  hn::Vec<Words> word_;
};

template <int Bits, int Rows, int Vectors>
HWY_NOINLINE void multiply_coded_tile(const Product& product, const CodedPanels& given, int64_t column) {
  constexpr int64_t kCodesPerWord = Decoder<Bits>::kCodesPerWord;
  constexpr int64_t kPanelsPerStrip = kStripWidth / kPanelWidth;
  const CodedPanels weights = given;
  const float* words = column_of(weights.codes, column);
  const float* scales = column_of(weights.scales, column);
  const float* zeros = column_of(weights.zeros, column);
  const float* left[Rows];
  find_rows(left, product, 0, 0);

  // GCC keeps these in registers only if every loop over them is unrolled early, as the pragmas ask.
  Vector sums[Rows * Vectors];
#pragma GCC unroll 16
  for (Vector& sum : sums) sum = hn::Zero(Floats());
  Decoder<Bits> decoders[Vectors];
  for (int64_t k = 0; k < product.depth; scales += kPanelWidth, zeros += weights.zero_row_stride) {
    for (int v = 0; v < Vectors; ++v) {
      decoders[v].start_block(beside(scales, v, weights.scales.stride),
                              beside(zeros, v, weights.zeros.stride));
      prefetch_far(beside(scales + kPanelsPerStrip * weights.scales.stride, v, weights.scales.stride));
      prefetch_far(beside(zeros + kPanelsPerStrip * weights.zeros.stride, v, weights.zeros.stride));
    }
    for (const int64_t block_end = std::min(product.depth, k + weights.block); k < block_end;
         words += kPanelWidth) {
      for (int v = 0; v < Vectors; ++v) {
        decoders[v].start_word(beside(words, v, weights.codes.stride));
        prefetch_far(beside(words + kPanelsPerStrip * weights.codes.stride, v, weights.codes.stride));
      }
      for (const int64_t word_end = std::min(block_end, k + kCodesPerWord); k < word_end; ++k) {
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) {
          const Vector weight = decoders[v].next_weight();
#pragma GCC unroll 4
          for (int r = 0; r < Rows; ++r)
            sums[r * Vectors + v] = hn::MulAdd(splat(left[r][k]), weight, sums[r * Vectors + v]);
        }
      }
    }
  }

  Vector totals[Rows][Vectors];
  start_sums(totals, product, 0, column);
#pragma GCC unroll 16
  for (int i = 0; i < Rows * Vectors; ++i) totals[i / Vectors][i % Vectors] += sums[i];
  finish_sums(totals, product, 0, column);
}

template <int Bits, int Rows>
void multiply_coded_rows(const Product& product, const CodedPanels& weights) {
  // Each takes three registers to decode, beside its sums.
  constexpr int kVectors = Rows <= 3 ? kMostVectors : kMostVectors / 2;
  int64_t column = 0;
  for (; column + int64_t{kVectors - 1} * kLanes < product.columns; column += int64_t{kVectors} * kLanes) {
    multiply_coded_tile<Bits, Rows, kVectors>(product, weights, column);
  }
  for (; column < product.columns; column += kLanes)
    multiply_coded_tile<Bits, Rows, 1>(product, weights, column);
}

template <int Bits>
void multiply_coded(const Product& product, const CodedPanels& weights) {
  static_assert(kMostRowsForCodes == 4);
  switch (product.rows) {
    case 1: return multiply_coded_rows<Bits, 1>(product, weights);
    case 2: return multiply_coded_rows<Bits, 2>(product, weights);
    case 3: return multiply_coded_rows<Bits, 3>(product, weights);
    default: return multiply_coded_rows<Bits, 4>(product, weights);
  }
}

void multiply_coded_strip(const Product& product, const CodedPanels& weights) {
  weights.bits == 4 ? multiply_coded<4>(product, weights) : multiply_coded<8>(product, weights);
}

template <int Bits>
void decode_column(const CodedPanels& weights, int64_t column, int64_t first, int64_t depth, float* to) {
  constexpr int64_t kCodesPerWord = Decoder<Bits>::kCodesPerWord;
  const int64_t end = first + depth;
  const int64_t ahead = ceil_div(depth, kCodesPerWord) * kPanelWidth;
  const float* words = column_of(weights.codes, column) + first / kCodesPerWord * kPanelWidth;
  Decoder<Bits> decoder;
  for (int64_t k = first, block = first / weights.block; k < end; ++block) {
    decoder.start_block(column_of(weights.scales, column) + block * kPanelWidth,
                        column_of(weights.zeros, column) + block * weights.zero_row_stride);
    for (const int64_t block_end = std::min(end, (block + 1) * weights.block); k < block_end;
         k += kCodesPerWord) {
      decoder.start_word(words);
      prefetch_far(words + ahead);
      words += kPanelWidth;
      for (int i = 0; i < kCodesPerWord; ++i, to += kPanelWidth) {
        if (k + i < block_end) store(decoder.next_weight(), to);
      }
    }
  }
}

void decode_strip(const CodedPanels& weights, int64_t count, int64_t first, int64_t depth, float* panels) {
  for (int64_t column = 0; column < count * kPanelWidth; column += kLanes) {
    float* to = panels + column / kPanelWidth * depth * kPanelWidth + column % kPanelWidth;
    (weights.bits == 4 ? decode_column<4> : decode_column<8>)(weights, column, first, depth, to);
  }
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void multiply_by_codes(const Product& product, const CodedPanels& weights) {
  INGOT_DISPATCH(multiply_coded_strip)(product, weights);
}

void decode_panels(const CodedPanels& weights, std::int64_t count, std::int64_t first, std::int64_t depth,
                   float* panels) {
  INGOT_DISPATCH(decode_strip)(weights, count, first, depth, panels);
}

}  // namespace ingot::cpu
#endif
