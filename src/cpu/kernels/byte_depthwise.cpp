#include "cpu/kernels/byte_depthwise.h"

#include <algorithm>
#include <type_traits>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/byte_depthwise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/byte_dot-inl.h"
#include "cpu/kernels/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

template <int Lines>
HWY_INLINE Vector stack_at(const std::uint8_t* const (&bytes)[Lines], int64_t channel, int64_t left) {
  IntegerVector words = load_bytes(bytes[0] + channel, left);
  if constexpr (Lines > 1) words |= hn::ShiftLeft<8>(load_bytes(bytes[1] + channel, left));
  if constexpr (Lines > 2) words |= hn::ShiftLeft<16>(load_bytes(bytes[2] + channel, left));
  if constexpr (Lines > 3) words |= hn::ShiftLeft<24>(load_bytes(bytes[3] + channel, left));
  return as_floats(words);
}

using LineBytes = hn::ScalableTag<std::uint8_t>;

template <int Line, int Lines>
HWY_INLINE hn::Vec<LineBytes> line_at(const std::uint8_t* const (&bytes)[Lines], int64_t channel) {
  if constexpr (Line < Lines) return hn::LoadU(LineBytes(), bytes[Line] + channel);
  return hn::Zero(LineBytes());
}

template <int Lines>
void stack(const Tile* __restrict lines, int64_t pixels, int64_t channels, int64_t pitch, float* words) {
  const std::uint8_t* bytes[Lines];
  for (int i = 0; i < Lines; ++i) bytes[i] = lines[i].row<std::uint8_t>(0);
  for (int64_t pixel = 0; pixel < pixels; ++pixel, words += pitch) {
    int64_t channel = 0;
    constexpr auto kBytes = static_cast<int64_t>(hn::MaxLanes(LineBytes()));
    for (; channel + kBytes <= channels; channel += kBytes) {
      hn::StoreInterleaved4(line_at<0>(bytes, channel), line_at<1>(bytes, channel),
                            line_at<2>(bytes, channel), line_at<3>(bytes, channel), LineBytes(),
                            reinterpret_cast<std::uint8_t*>(words + channel));
    }
    for (; channel + kLanes <= channels; channel += kLanes)
      store(stack_at(bytes, channel, kLanes), words + channel);
    if (channel < channels) store(stack_at(bytes, channel, channels - channel), words + channel);
    for (int i = 0; i < Lines; ++i) bytes[i] += lines[i].row_stride;
  }
}

void stack_any(std::span<const Tile> lines, int64_t pixels, int64_t channels, int64_t pitch, float* words) {
  static constexpr decltype(&stack<1>) kByCount[] = {stack<1>, stack<2>, stack<3>, stack<4>};
  kByCount[lines.size() - 1](lines.data(), pixels, channels, pitch, words);
}

struct FourBytesAsShorts {
  static constexpr bool kCentersLeft = false;
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
    const Halves left = BytesToShorts::left(a);
    const Halves right = BytesToShorts::right(b);
    return TwoShorts::multiply_add(left.second, right.second,
                                   TwoShorts::multiply_add(left.first, right.first, sum));
  }
};

// Enough neighbours keep the multipliers busy, and share each weight.
template <class Arithmetic, int Outputs>
HWY_INLINE void convolve_outputs(const StackedRow& row, int64_t first) {
  const int64_t next_output = row.stride * row.pitch;
  for (int64_t channel = 0; channel < row.channels; channel += kLanes) {
    Vector sums[Outputs];
    for (Vector& sum : sums) sum = zeros();
    Vector of_zeros = zeros();
    const float* weights = row.weights + channel;
    const float* line = row.words + first * next_output + channel;
    for (int64_t stack = 0; stack < row.stacks; ++stack, line += row.pixels * row.pitch) {
      const float* words = line;
      for (int64_t tap = 0; tap < row.size;
           ++tap, weights += row.weight_pitch, words += row.dilation * row.pitch) {
        const Vector weight = load(weights);
        for (int i = 0; i < Outputs; ++i)
          sums[i] = Arithmetic::multiply_add(load(words + i * next_output), weight, sums[i]);
        if (Arithmetic::kCentersLeft) of_zeros = Arithmetic::multiply_add(zeros(), weight, of_zeros);
      }
    }
    for (int i = 0; i < Outputs; ++i) {
      store_up_to(as_floats(as_integers(sums[i]) - as_integers(of_zeros)),
                  row.sums.row<float>(first + i) + channel, row.channels - channel);
    }
  }
}

// The commonest filter, where words must be widened: that is done once for the three outputs that read each.
template <int Outputs>
HWY_INLINE void convolve_three_wide(const StackedRow& row, int64_t first) {
  constexpr int kTaps = 3;
  for (int64_t channel = 0; channel < row.channels; channel += kLanes) {
    const float* taps = row.weights + channel;
    const Halves weights[kTaps] = {BytesToShorts::right(load(taps)),
                                   BytesToShorts::right(load(taps + row.weight_pitch)),
                                   BytesToShorts::right(load(taps + 2 * row.weight_pitch))};
    Vector sums[Outputs];
    const float* words = row.words + first * row.pitch + channel;
#pragma GCC unroll 16
    for (int pixel = 0; pixel < Outputs + kTaps - 1; ++pixel, words += row.pitch) {
      const Halves word = BytesToShorts::left(load(words));
      if (pixel < Outputs) sums[pixel] = zeros();
#pragma GCC unroll 3
      for (int tap = 0; tap < kTaps; ++tap) {
        const int i = pixel - tap;
        if (i < 0 || i >= Outputs) continue;
        sums[i] = TwoShorts::multiply_add(word.second, weights[tap].second,
                                          TwoShorts::multiply_add(word.first, weights[tap].first, sums[i]));
        if (tap == kTaps - 1)
          store_up_to(sums[i], row.sums.row<float>(first + i) + channel, row.channels - channel);
      }
    }
  }
}

template <class Arithmetic>
HWY_NOINLINE void convolve_row(const StackedRow& given) {
  constexpr int kOutputs = 7;  // It divides the widths of most networks' pictures.
  const StackedRow row = given;
  if (row.outputs < kOutputs) {
    for (int64_t output = 0; output < row.outputs; ++output) convolve_outputs<Arithmetic, 1>(row, output);
    return;
  }
  // The last block may overlap.
  const bool is_three_wide = std::is_same_v<Arithmetic, FourBytesAsShorts> && row.size == 3 &&
                             row.stacks == 1 && row.stride == 1 && row.dilation == 1;
  for (int64_t next = 0; next < row.outputs; next += kOutputs) {
    const int64_t first = std::min(next, row.outputs - kOutputs);
    is_three_wide ? convolve_three_wide<kOutputs>(row, first)
                  : convolve_outputs<Arithmetic, kOutputs>(row, first);
  }
}

void convolve_any(const StackedRow& row) {
  has_four_bytes() ? convolve_row<FourBytes>(row) : convolve_row<FourBytesAsShorts>(row);
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void stack_lines(std::span<const Tile> lines, std::int64_t pixels, std::int64_t channels, std::int64_t pitch,
                 float* words) {
  INGOT_DISPATCH(stack_any)(lines, pixels, channels, pitch, words);
}

void convolve_stacked(const StackedRow& row) { INGOT_DISPATCH(convolve_any)(row); }

}  // namespace ingot::cpu
#endif
