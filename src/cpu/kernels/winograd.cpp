#include "cpu/kernels/winograd.h"

#include <algorithm>
#include <cmath>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/winograd.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// The polynomials are evaluated at 0, +-kNear, +-kFar and infinity. These points keep the transforms' entries
// closer to 1 than the usual 1 and 2 do, and so round less.
constexpr float kNear = 0.625F;
constexpr float kFar = 1.5F;
constexpr float kNear2 = kNear * kNear;
constexpr float kFar2 = kFar * kFar;

// The 36 arrays are more streams than the processor follows by itself, so they are fetched this far ahead.
constexpr int64_t kAhead = 4 * kPanelWidth;

// Energies are sums of squares. A window with this share of its patch's loses at most five bits.
constexpr float kLeastShareOfEnergy = 0x1p-10F;
// An output below this share of the norm of its tile's 36 sums is only what their rounding left of a zero.
constexpr float kNoiseFloor = 0x1p-21F;

HWY_INLINE Vector plus_scaled(Vector x, float factor, Vector y) { return hn::MulAdd(splat(factor), y, x); }

HWY_INLINE void filter_line(Vector a, Vector b, Vector c, Vector (&out)[kWinogradPatch]) {
  constexpr float kNearScale = 1 / (2 * kNear2 * (kNear2 - kFar2));
  constexpr float kFarScale = 1 / (2 * kFar2 * (kFar2 - kNear2));
  const Vector near = plus_scaled(a * splat(kNearScale), kNear2 * kNearScale, c);
  const Vector far = plus_scaled(a * splat(kFarScale), kFar2 * kFarScale, c);
  out[0] = a * splat(1 / (kNear2 * kFar2));
  out[1] = plus_scaled(near, kNear * kNearScale, b);
  out[2] = hn::NegMulAdd(splat(kNear * kNearScale), b, near);
  out[3] = plus_scaled(far, kFar * kFarScale, b);
  out[4] = hn::NegMulAdd(splat(kFar * kFarScale), b, far);
  out[5] = c;
}

HWY_INLINE void patch_line(const Vector (&x)[kWinogradPatch], Vector (&out)[kWinogradPatch]) {
  const Vector near_even = plus_scaled(x[4], -kFar2, x[2]);
  const Vector near_odd = plus_scaled(x[3], -kFar2, x[1]);
  const Vector far_even = plus_scaled(x[4], -kNear2, x[2]);
  const Vector far_odd = plus_scaled(x[3], -kNear2, x[1]);
  out[0] = plus_scaled(near_even, -kNear2, plus_scaled(x[2], -kFar2, x[0]));
  out[1] = plus_scaled(near_even, kNear, near_odd);
  out[2] = hn::NegMulAdd(splat(kNear), near_odd, near_even);
  out[3] = plus_scaled(far_even, kFar, far_odd);
  out[4] = hn::NegMulAdd(splat(kFar), far_odd, far_even);
  out[5] = plus_scaled(plus_scaled(x[5], -kFar2, x[3]), -kNear2, near_odd);
}

HWY_INLINE void sums_line(const Vector (&x)[kWinogradPatch], Vector (&out)[kWinogradTile]) {
  const Vector near_even = x[1] + x[2];
  const Vector near_odd = x[1] - x[2];
  const Vector far_even = x[3] + x[4];
  const Vector far_odd = x[3] - x[4];
  out[0] = x[0] + near_even + far_even;
  out[1] = plus_scaled(near_odd * splat(kNear), kFar, far_odd);
  out[2] = plus_scaled(near_even * splat(kNear2), kFar2, far_even);
  out[3] = plus_scaled(plus_scaled(x[5], kNear * kNear2, near_odd), kFar * kFar2, far_odd);
}

void filters_to_positions(const float* filters, int64_t tap_stride, int64_t count, Transformed to) {
  for (int64_t i = 0; i < count; i += kLanes) {
    Vector columns[3][kWinogradPatch];
    for (int x = 0; x < 3; ++x) {
      const float* tap = filters + x * tap_stride + i;
      filter_line(load(tap), load(tap + 3 * tap_stride), load(tap + 6 * tap_stride), columns[x]);
    }
    float* target = to.data + i;
#pragma GCC unroll 6
    for (int y = 0; y < kWinogradPatch; ++y) {
      Vector line[kWinogradPatch];
      filter_line(columns[0][y], columns[1][y], columns[2][y], line);
      for (int x = 0; x < kWinogradPatch; ++x, target += to.position_stride) store(line[x], target);
    }
  }
}

// Returns the energy of each channel.
template <bool IsWhole>
HWY_INLINE Vector patch_vector(const WinogradPatch& patch, int64_t channel, int64_t left, Transformed to) {
  Vector energies[2] = {zeros(), zeros()};
  Vector rows[kWinogradPatch][kWinogradPatch];
  for (int y = 0; y < kWinogradPatch; ++y) {
    Vector line[kWinogradPatch];
    const bool has_row = y >= patch.first_row && y < patch.end_row;
    int64_t offset = patch.offset + y * patch.row_stride + channel;
    for (int x = 0; x < kWinogradPatch; ++x, offset += patch.pixel_stride) {
      const bool exists = IsWhole || (has_row && x >= patch.first_column && x < patch.end_column);
      line[x] = exists ? load_up_to(patch.image + offset, left) : zeros();
      energies[x % 2] = hn::MulAdd(line[x], line[x], energies[x % 2]);
      // What the next tile along adds.
      if (x >= kWinogradPatch - kWinogradTile)
        prefetch_far(patch.image + offset + kWinogradTile * patch.pixel_stride);
    }
    patch_line(line, rows[y]);
  }
  for (int x = 0; x < kWinogradPatch; ++x) {
    Vector line[kWinogradPatch];
    patch_line({rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]}, line);
    for (int y = 0; y < kWinogradPatch; ++y) {
      float* target = to.at(y * kWinogradPatch + x) + channel;
      store(line[y], target);
      prefetch_far(target + kAhead);
    }
  }
  return energies[0] + energies[1];
}

HWY_INLINE float energy_of_pixel(const WinogradPatch& patch, int y, int x, int64_t channels) {
  const float* pixel = patch.image + (patch.offset + y * patch.row_stride + x * patch.pixel_stride);
  Vector energy = zeros();
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    const Vector value = load_up_to(pixel + channel, channels - channel);
    energy = hn::MulAdd(value, value, energy);
  }
  return sum_of_lanes(energy);
}

// Each window holds one of the four pixels in the middle of the patch, so those can vouch for all.
HWY_INLINE bool has_energy_in_middle(const WinogradPatch& patch, int64_t channels, float least) {
  bool has_energy = true;
  for (const int y : {2, 3}) {
    for (const int x : {2, 3}) {
      has_energy &=
          energy_of_pixel(patch, std::clamp(y, patch.first_row, patch.end_row - 1),
                          std::clamp(x, patch.first_column, patch.end_column - 1), channels) >= least;
    }
  }
  return has_energy;
}

HWY_NOINLINE PatchVerdict judge_each_window(const WinogradPatch& patch, int64_t channels, float least) {
  float pixels[kWinogradPatch][kWinogradPatch] = {};
  for (int y = patch.first_row; y < patch.end_row; ++y) {
    for (int x = patch.first_column; x < patch.end_column; ++x)
      pixels[y][x] = energy_of_pixel(patch, y, x, channels);
  }
  PatchVerdict verdict;
  for (int y = 0; y < kWinogradTile; ++y) {
    for (int x = 0; x < kWinogradTile; ++x) {
      float window = 0;
      for (int line = y; line < y + 3; ++line)
        window += pixels[line][x] + pixels[line][x + 1] + pixels[line][x + 2];
      if (window == 0) verdict.empty_windows |= 1 << (y * kWinogradTile + x);
      if (window > 0 && window < least) verdict.is_uneven = true;
    }
  }
  return verdict;
}

PatchVerdict patch_to_positions(const WinogradPatch& given, int64_t channels, Transformed to) {
  const WinogradPatch patch = given;
  Vector energies = zeros();
  int64_t channel = 0;
  if (patch.end_row - patch.first_row == kWinogradPatch &&
      patch.end_column - patch.first_column == kWinogradPatch) {
    for (; channel + kLanes <= channels; channel += kLanes)
      energies += patch_vector<true>(patch, channel, kLanes, to);
  }
  for (; channel < channels; channel += kLanes)
    energies += patch_vector<false>(patch, channel, channels - channel, to);

  const float energy = sum_of_lanes(energies);
  if (!std::isfinite(energy)) return {.is_uneven = true};
  const float least = energy * kLeastShareOfEnergy;
  if (energy == 0 || has_energy_in_middle(patch, channels, least)) return {};
  return judge_each_window(patch, channels, least);
}

void positions_to_tile(Transformed sums, int64_t channels, const TileOutputs& outputs,
                       const Destination& destination) {
  const Destination to = destination;
  const auto [rows, columns, width, empty_windows] = outputs;
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    const int64_t left = channels - channel;
    Vector partial[kWinogradPatch][kWinogradTile];
    Vector energies[2] = {zeros(), zeros()};
    for (int x = 0; x < kWinogradPatch; ++x) {
      Vector line[kWinogradPatch];
      for (int y = 0; y < kWinogradPatch; ++y) {
        const float* source = sums.at(y * kWinogradPatch + x) + channel;
        line[y] = load(source);
        energies[y % 2] = hn::MulAdd(line[y], line[y], energies[y % 2]);
        prefetch_far(source + kAhead);
      }
      sums_line(line, partial[x]);
    }
    // This keeps the zeros of a filter that reads only some channels of the patch, as a group's does.
    const Vector energy = energies[0] + energies[1];
    const Vector noise =
        hn::IfThenElseZero(energy < splat(INFINITY), energy * splat(kNoiseFloor * kNoiseFloor));
    const Vector bias = to.bias != nullptr ? load_up_to(to.bias + channel, left) : zeros();
    for (int y = 0; y < kWinogradTile && y < rows; ++y) {
      Vector line[kWinogradTile];
      sums_line({partial[0][y], partial[1][y], partial[2][y], partial[3][y], partial[4][y], partial[5][y]},
                line);
      for (int x = 0; x < kWinogradTile && x < columns; ++x) {
        const int64_t pixel = y * width + x;
        const bool is_empty = (empty_windows >> (y * kWinogradTile + x) & 1) != 0;
        Vector result =
            HWY_UNLIKELY(is_empty) ? bias : hn::IfThenElse(line[x] * line[x] < noise, bias, line[x] + bias);
        prefetch_far(to.data + (pixel + kWinogradTile) * to.row_stride + channel);
        if (to.residual != nullptr)
          prefetch_far(to.residual + (pixel + kWinogradTile) * to.residual_stride + channel);
        if (to.residual != nullptr)
          result += load_up_to(to.residual + pixel * to.residual_stride + channel, left);
        store_up_to(clamp(result, splat(to.low), splat(to.high)), to.data + pixel * to.row_stride + channel,
                    left);
      }
    }
  }
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void transform_filters(const float* filters, std::int64_t tap_stride, std::int64_t count, Transformed to) {
  INGOT_DISPATCH(filters_to_positions)(filters, tap_stride, count, to);
}

PatchVerdict transform_patch(const WinogradPatch& patch, std::int64_t channels, Transformed to) {
  return INGOT_DISPATCH(patch_to_positions)(patch, channels, to);
}

void transform_sums(Transformed sums, std::int64_t channels, const TileOutputs& outputs,
                    const Destination& destination) {
  INGOT_DISPATCH(positions_to_tile)(sums, channels, outputs, destination);
}

}  // namespace ingot::cpu
#endif
