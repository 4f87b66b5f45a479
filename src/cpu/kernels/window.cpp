#include "cpu/kernels/window.h"

#include <algorithm>
#include <cmath>

#include "base/math.h"
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/window.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

struct Convolve {
  static constexpr bool kHasWeights = true;
  static constexpr float kIdentity = 0;
  static HWY_INLINE Vector add(Vector total, Vector x, Vector weight) { return hn::MulAdd(x, weight, total); }
};

struct PoolSum {
  static constexpr bool kHasWeights = false;
  static constexpr float kIdentity = 0;
  static HWY_INLINE Vector add(Vector total, Vector x, Vector /*weight*/) { return total + x; }
};

struct PoolMax {
  static constexpr bool kHasWeights = false;
  static constexpr float kIdentity = -INFINITY;
  static HWY_INLINE Vector add(Vector total, Vector x, Vector /*weight*/) { return maximum(total, x); }
};

template <class Op>
HWY_INLINE Vector start(const Destination& to, int64_t channel, int64_t left) {
  return to.bias != nullptr ? load_up_to(to.bias + channel, left) : splat(Op::kIdentity);
}

HWY_INLINE void finish(Vector total, const Destination& to, int64_t pixel, int64_t channel, int64_t left) {
  if (to.residual != nullptr) total += load_up_to(to.residual + pixel * to.residual_stride + channel, left);
  store_up_to(clamp(total, splat(to.low), splat(to.high)), to.data + pixel * to.row_stride + channel, left);
}

// Vectors of channels at one pixel, for a window of any shape. `left` channels remain.
template <class Op, int Vectors>
HWY_INLINE void slide_any_at(const WindowRow& row, int64_t pixel, int64_t first_tap, int64_t end_tap,
                             int64_t channel, int64_t left) {
  Vector totals[Vectors];
  for (int v = 0; v < Vectors; ++v) totals[v] = start<Op>(row.destination, channel + v * kLanes, left);
  const int64_t origin = (row.first_input + pixel * row.stride) * row.pixel_stride + channel;
  for (const WindowLine* line = row.lines; line != row.lines + row.line_count; ++line) {
    for (int64_t tap = first_tap; tap < end_tap; ++tap) {
      const float* input = line->input + (origin + tap * row.dilation * row.pixel_stride);
      for (int v = 0; v < Vectors; ++v) {
        Vector weight = zeros();
        if (Op::kHasWeights)
          weight = load_up_to(line->weights + tap * row.weight_stride + channel + v * kLanes, left);
        totals[v] = Op::add(totals[v], load_up_to(input + v * kLanes, left), weight);
      }
    }
  }
  for (int v = 0; v < Vectors; ++v) finish(totals[v], row.destination, pixel, channel + v * kLanes, left);
}

template <class Op>
HWY_NOINLINE void slide_any(const WindowRow& given) {
  constexpr int kVectors = 4;
  const WindowRow row = given;
  for (int64_t pixel = 0; pixel < row.outputs; ++pixel) {
    const int64_t origin = row.first_input + pixel * row.stride;
    const int64_t first_tap = origin < 0 ? ceil_div(-origin, row.dilation) : 0;
    int64_t end_tap = row.size;
    if (origin + (row.size - 1) * row.dilation >= row.input_width) {
      end_tap = ceil_div(std::max<int64_t>(row.input_width - origin, 0), row.dilation);
    }
    int64_t channel = 0;
    for (; channel + kVectors * kLanes <= row.channels; channel += kVectors * kLanes) {
      slide_any_at<Op, kVectors>(row, pixel, first_tap, end_tap, channel, kLanes);
    }
    for (; channel < row.channels; channel += kLanes) {
      slide_any_at<Op, 1>(row, pixel, first_tap, end_tap, channel, row.channels - channel);
    }
  }
}

// Pools `count` consecutive floats of several runs, which run_at(i) finds.
template <class Op, class RunAt>
HWY_INLINE void pool_runs(int64_t runs, const RunAt& run_at, int64_t count, float* to) {
  constexpr int kVectors = 4;
  int64_t i = 0;
  for (; i + kVectors * kLanes <= count; i += kVectors * kLanes) {
    Vector totals[kVectors];
    for (Vector& total : totals) total = splat(Op::kIdentity);
    for (int64_t run = 0; run < runs; ++run) {
      const float* from = run_at(run) + i;
      for (int v = 0; v < kVectors; ++v) totals[v] = Op::add(totals[v], load(from + v * kLanes), zeros());
    }
    for (int v = 0; v < kVectors; ++v) store(totals[v], to + i + v * kLanes);
  }
  for (; i < count; i += kLanes) {
    Vector total = splat(Op::kIdentity);
    for (int64_t run = 0; run < runs; ++run)
      total = Op::add(total, load_up_to(run_at(run) + i, count - i), zeros());
    store_up_to(total, to + i, count - i);
  }
}

// Pools the window's lines into one, and then along that: a window costs its height plus its width. Where
// pixels follow each other without gaps they share vectors, so few channels are no slower than many.
template <class Op>
HWY_INLINE void pool_piece(const WindowRow& row, int64_t first_pixel, int64_t pixels, int64_t channel,
                           int64_t channels, float* line) {
  const int64_t origin = row.first_input + first_pixel * row.stride;
  const int64_t width = (pixels - 1) * row.stride + (row.size - 1) * row.dilation + 1;
  const int64_t first = std::clamp<int64_t>(-origin, 0, width);
  const int64_t end = std::clamp<int64_t>(row.input_width - origin, first, width);
  std::fill(line, line + first * channels, Op::kIdentity);
  std::fill(line + end * channels, line + width * channels, Op::kIdentity);
  const int64_t joined_inputs = row.pixel_stride == channels ? end - first : 1;
  for (int64_t x = first; x < end; x += joined_inputs) {
    const int64_t offset = (origin + x) * row.pixel_stride + channel;
    pool_runs<Op>(
        row.line_count, [&](int64_t i) { return row.lines[i].input + offset; }, joined_inputs * channels,
        line + x * channels);
  }

  const Destination to = row.destination.at(first_pixel, channel);
  const int64_t tap_step = row.dilation * channels;
  const int64_t joined_outputs = row.stride == 1 && to.row_stride == channels ? pixels : 1;
  for (int64_t x = 0; x < pixels; x += joined_outputs) {
    const float* window = line + x * row.stride * channels;
    pool_runs<Op>(
        row.size, [&](int64_t tap) { return window + tap * tap_step; }, joined_outputs * channels,
        to.data + x * to.row_stride);
  }
}

template <class Op>
HWY_NOINLINE bool pool_by_axis(const WindowRow& given) {
  constexpr int64_t kLineElements = 4096;  // They stay in the first-level cache.
  constexpr int64_t kMostChannels = 64;
  const WindowRow row = given;
  const int64_t slab = std::min(row.channels, kMostChannels);
  const int64_t extent = (row.size - 1) * row.dilation + 1;
  const bool shares_columns = row.size > row.stride && row.line_count > 1;
  if (!(shares_columns || row.channels < kLanes) || 2 * extent * slab > kLineElements) return false;

  HWY_ALIGN float line[kLineElements];
  const int64_t piece = (kLineElements / slab - extent) / row.stride + 1;
  for (int64_t channel = 0; channel < row.channels; channel += slab) {
    for (int64_t pixel = 0; pixel < row.outputs; pixel += piece)
      pool_piece<Op>(row, pixel, std::min(piece, row.outputs - pixel), channel,
                     std::min(slab, row.channels - channel), line);
  }
  return true;
}

HWY_INLINE WindowRow part_of(WindowRow row, int64_t first_pixel, int64_t end_pixel) {
  row.first_input += first_pixel * row.stride;
  row.outputs = end_pixel - first_pixel;
  row.destination = row.destination.at(first_pixel, 0);
  return row;
}

// With fewer channels than lanes, the pixels whose windows lie inside the row share vectors.
HWY_NOINLINE bool convolve_joined(const WindowRow& given) {
  constexpr int kVectors = 6;
  const WindowRow row = given;
  const Destination& to = row.destination;
  const int64_t channels = row.channels;
  const int64_t reach = (row.size - 1) * row.dilation;
  const int64_t first = std::clamp<int64_t>(-row.first_input, 0, row.outputs);
  const int64_t end = std::clamp<int64_t>(row.input_width - reach - row.first_input, first, row.outputs);
  const int64_t per_vector = kLanes / channels;
  const int64_t block = kVectors * per_vector;
  if (per_vector < 2 || row.stride != 1 || row.pixel_stride != channels || to.row_stride != channels ||
      to.residual != nullptr || end - first < block)
    return false;

  std::int32_t channel_of_lane[kLanes];
  for (int lane = 0; lane < kLanes; ++lane)
    channel_of_lane[lane] = static_cast<std::int32_t>(lane % channels);
  const auto repeating = hn::IndicesFromVec(Floats(), hn::LoadU(Integers(), channel_of_lane));
  const int64_t used = per_vector * channels;
  for (int64_t next = first; next < end; next += block) {
    const int64_t pixel = std::min(next, end - block);  // The last block may overlap.
    Vector totals[kVectors];
    for (Vector& total : totals) total = hn::TableLookupLanes(start<Convolve>(to, 0, channels), repeating);
    for (const WindowLine* line = row.lines; line != row.lines + row.line_count; ++line) {
      for (int64_t tap = 0; tap < row.size; ++tap) {
        const Vector weight =
            hn::TableLookupLanes(load_first(line->weights + tap * row.weight_stride, channels), repeating);
        const float* input = line->input + (row.first_input + pixel + tap * row.dilation) * channels;
        for (int v = 0; v < kVectors; ++v)
          totals[v] = hn::MulAdd(load_first(input + v * used, used), weight, totals[v]);
      }
    }
    for (int v = 0; v < kVectors; ++v) finish(totals[v], to, pixel + v * per_vector, 0, used);
  }
  slide_any<Convolve>(part_of(row, 0, first));
  slide_any<Convolve>(part_of(row, end, row.outputs));
  return true;
}

constexpr int kAnySize = 0;

#if HWY_TARGET != HWY_SCALAR

// Neighbouring outputs that share their loads: enough independent sums to keep the multipliers busy.
// A wide window comes from the second-level cache, so it has as many as the registers hold.
constexpr int block_for(int size) { return size == kAnySize && kRegisters == 32 ? 16 : 8; }

// GCC would otherwise read a vector again for each use, and keep an address for each pixel of a block, for
// which there are too few registers.
HWY_INLINE Vector load_once(const float* from) {
  Vector x = load(from);
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm("" : "+v"(x.raw));
#endif
  return x;
}

HWY_INLINE void step_on(int64_t& offset, int64_t step) {
  offset += step;
  asm("" : "+r"(offset));
}

template <bool IsInside>
HWY_INLINE bool has_column(const WindowRow& row, int64_t column) {
  return IsInside || static_cast<uint64_t>(column) < static_cast<uint64_t>(row.input_width);
}

// Adds input column `i` of the block to each pixel whose window covers it.
template <class Op, int Size, int Stride, int Block>
HWY_INLINE void spread(Vector x, int i, const Vector (&weights)[Size], Vector (&totals)[Block]) {
#pragma GCC unroll 16
  for (int pixel = 0; pixel < Block; ++pixel) {
    const int tap = i - pixel * Stride;
    if (tap >= 0 && tap < Size) totals[pixel] = Op::add(totals[pixel], x, weights[tap]);
  }
}

// Adds `Size` taps of every line, from `first_tap` on.
template <int Size, int Stride, bool IsInside, int Block>
HWY_INLINE void convolve_block(const WindowRow& row, int64_t window, int64_t first_tap, int64_t channel,
                               Vector (&totals)[Block]) {
  const int64_t origin = window + first_tap;
  for (const WindowLine* line = row.lines; line != row.lines + row.line_count; ++line) {
    Vector weights[Size];
    for (int tap = 0; tap < Size; ++tap)
      weights[tap] = load(line->weights + (first_tap + tap) * row.weight_stride + channel);
    int64_t offset = origin * row.pixel_stride + channel;
#pragma GCC unroll 32
    for (int i = 0; i < (Block - 1) * Stride + Size; ++i, step_on(offset, row.pixel_stride)) {
      if (has_column<IsInside>(row, origin + i))
        spread<Convolve, Size, Stride>(load_once(line->input + offset), i, weights, totals);
    }
  }
}

// Each column is pooled once, for all the windows that share it. The window has a full set of lines.
template <class Op, int Size, int Stride, bool IsInside, int Block>
HWY_INLINE void pool_block(const WindowRow& row, int64_t origin, int64_t channel, Vector (&totals)[Block]) {
  const Vector no_weights[Size] = {};
  int64_t offset = origin * row.pixel_stride + channel;
#pragma GCC unroll 32
  for (int i = 0; i < (Block - 1) * Stride + Size; ++i, offset += row.pixel_stride) {
    if (!has_column<IsInside>(row, origin + i)) continue;
    Vector column = load(row.lines[0].input + offset);
    for (int line = 1; line < Size; ++line)
      column = Op::add(column, load(row.lines[line].input + offset), zeros());
    spread<Op, Size, Stride>(column, i, no_weights, totals);
  }
}

template <int Stride, bool IsInside, int Block>
HWY_INLINE void convolve_wide_block(const WindowRow& row, int64_t origin, int64_t channel,
                                    Vector (&totals)[Block]) {
  int64_t tap = 0;
  for (; tap + 6 <= row.size; tap += 6)
    convolve_block<6, Stride, IsInside>(row, origin, tap, channel, totals);
  if (tap + 5 == row.size) return convolve_block<5, Stride, IsInside>(row, origin, tap, channel, totals);
  for (; tap + 3 <= row.size; tap += 3)
    convolve_block<3, Stride, IsInside>(row, origin, tap, channel, totals);
  for (; tap < row.size; ++tap) convolve_block<1, Stride, IsInside>(row, origin, tap, channel, totals);
}

template <int Block>
HWY_INLINE void finish_block(Vector (&totals)[Block], int64_t pixels, const Destination& to,
                             int64_t channel) {
  int64_t offset = channel;
  if (HWY_UNLIKELY(to.residual != nullptr)) {
#pragma GCC unroll 16
    for (int pixel = 0; pixel < Block; ++pixel, step_on(offset, to.residual_stride)) {
      if (pixel < pixels) totals[pixel] += load(to.residual + offset);
    }
    offset = channel;
  }
#pragma GCC unroll 16
  for (int pixel = 0; pixel < Block; ++pixel, step_on(offset, to.row_stride)) {
    if (pixel < pixels) store(clamp(totals[pixel], splat(to.low), splat(to.high)), to.data + offset);
  }
}

// A block of pixels. There is at least a whole vector of channels.
template <class Op, int Size, int Stride, bool IsInside>
HWY_NOINLINE void slide_block(const WindowRow& given, int64_t first_pixel) {
  constexpr int kBlock = block_for(Size);
  const WindowRow row = given;
  const int64_t origin = row.first_input + first_pixel * Stride;
  const int64_t pixels = row.outputs - first_pixel;
  const Destination to = row.destination.at(first_pixel, 0);

  for (int64_t next = 0; next < row.channels; next += kLanes) {
    const int64_t channel = std::min(next, row.channels - kLanes);  // The last vector may overlap.
    Vector totals[kBlock];
    for (Vector& total : totals) total = start<Op>(to, channel, kLanes);

    if constexpr (Size == kAnySize) {
      convolve_wide_block<Stride, IsInside>(row, origin, channel, totals);
    } else if constexpr (Op::kHasWeights) {
      convolve_block<Size, Stride, IsInside>(row, origin, 0, channel, totals);
    } else {
      pool_block<Op, Size, Stride, IsInside>(row, origin, channel, totals);
    }
    finish_block(totals, IsInside ? kBlock : pixels, to, channel);
  }
}

template <class Op, int Size, int Stride>
bool slide_if_shaped(const WindowRow& row) {
  constexpr int kBlock = block_for(Size);
  if ((Size != kAnySize && row.size != Size) || row.stride != Stride || row.dilation != 1 ||
      row.channels < kLanes)
    return false;
  if (!Op::kHasWeights && row.line_count != Size) return false;
  for (int64_t pixel = 0; pixel < row.outputs; pixel += kBlock) {
    const int64_t origin = row.first_input + pixel * Stride;
    if (origin >= 0 && origin + (kBlock - 1) * Stride + row.size <= row.input_width &&
        pixel + kBlock <= row.outputs) {
      slide_block<Op, Size, Stride, true>(row, pixel);
    } else {
      slide_block<Op, Size, Stride, false>(row, pixel);
    }
  }
  return true;
}

#else

template <class Op, int Size, int Stride>
bool slide_if_shaped(const WindowRow& /*row*/) {
  return false;
}

#endif

void depthwise_row(const WindowRow& row) {
  const bool is_done = slide_if_shaped<Convolve, 3, 1>(row) || slide_if_shaped<Convolve, 3, 2>(row) ||
                       slide_if_shaped<Convolve, 5, 1>(row) || slide_if_shaped<Convolve, 5, 2>(row) ||
                       slide_if_shaped<Convolve, 7, 1>(row) || slide_if_shaped<Convolve, kAnySize, 1>(row) ||
                       convolve_joined(row);
  if (!is_done) slide_any<Convolve>(row);
}

void max_row(const WindowRow& row) {
  const bool is_done = slide_if_shaped<PoolMax, 3, 1>(row) || slide_if_shaped<PoolMax, 3, 2>(row) ||
                       pool_by_axis<PoolMax>(row);
  if (!is_done) slide_any<PoolMax>(row);
}

void sum_row(const WindowRow& row) {
  if (!pool_by_axis<PoolSum>(row)) slide_any<PoolSum>(row);
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void convolve_depthwise(const WindowRow& row) { INGOT_DISPATCH(depthwise_row)(row); }
void pool_max(const WindowRow& row) { INGOT_DISPATCH(max_row)(row); }
void pool_sum(const WindowRow& row) { INGOT_DISPATCH(sum_row)(row); }

}  // namespace ingot::cpu
#endif
