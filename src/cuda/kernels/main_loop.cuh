// The products of one tile, shared by matrix products and convolutions, large and small.
//
// Args has the maps input_map and weight_map; `rows`, `columns`, `steps` and `stages`; `channels`, the depth
// of one tap, and `tap_pitch`, its length in a row of weights; if kHasBias, `bias`, padded by a tile; and, if
// kConvolution, the window's geometry. Codes count in pairs, so that they load as 16-bit floats do. A stage
// holds kStepDepth of the depth.
//
// If kBatched, `rows` counts through matrices of `matrix_rows` each, and no tile crosses from one to the
// next. The maps then have two more axes, of which the first has `inner_count`.
//
// If kQuads, the weights' columns are so ordered within each 16 that a thread's four sums of a row are
// neighbours.
#pragma once
#include "padded_filters.cuh"
#include "ring.cuh"
#include "wgmma.cuh"

namespace ingot::cuda {

// Walks a tile's operands along their depth, which for a convolution is (the filter's taps, channel).
template <HopperTile T, class Args>
class Cursor {
 public:
  Cursor(const Args& args, int row, int column, int step)
      : args_(args), row_(row), column_(column), channel_(step * Args::kStepDepth) {
    if constexpr (Args::kBatched) {
      const u32 matrix = u32(row) / args.matrix_rows;
      row_ -= matrix * args.matrix_rows;
      z_ = matrix % args.inner_count;
      image_ = matrix / args.inner_count;
    }
    if constexpr (Args::kConvolution) {
      const u32 line = u32(row) / args.output_width;
      x_ = (row - line * args.output_width) * args.stride_x - args.pad_x;
      image_ = line / args.output_height;
      y_ = (line - image_ * args.output_height) * args.stride_y - args.pad_y;
      if constexpr (Args::kVolume) {
        z_ = u32(image_) % args.output_depth * args.stride_z - args.pad_z;
        image_ = u32(image_) / args.output_depth;
      }
      if constexpr (Args::kGrouped) first_channel_ = u32(column) / args.group_columns * args.channels;
      if constexpr (T.split > 1) {
        const u32 steps_per_tap = (args.channels + Args::kStepDepth - 1) / Args::kStepDepth;
        const u32 tap = step / steps_per_tap;
        channel_ = step % steps_per_tap * Args::kStepDepth;
        tap_start_ = tap * args.tap_pitch;
        dx_ = tap % args.filter_width;
        dy_ = tap / args.filter_width;
        if constexpr (Args::kVolume) {
          dz_ = u32(dy_) / args.filter_height;
          dy_ = u32(dy_) % args.filter_height;
        }
      }
    }
  }

  void load_input(const Ring<T>& at) const {
    if constexpr (Args::kConvolution) {
      const int channel = first_channel_ + channel_;
      const u16 dx = dx_ * args_.dilation_x;
      const u16 dy = dy_ * args_.dilation_y;
      if constexpr (Args::kVolume) {
        tma_im2col(at.left(), args_.input_map, at.full(), channel, x_, y_, z_, image_, dx, dy,
                   dz_ * args_.dilation_z);
      } else {
        tma_im2col(at.left(), args_.input_map, at.full(), channel, x_, y_, image_, dx, dy);
      }
    } else if constexpr (Args::kBatched) {
      tma_load(at.left(), args_.input_map, at.full(), channel_, row_, z_, image_);
    } else {
      tma_load(at.left(), args_.input_map, at.full(), channel_, row_);
    }
  }

  // A last, partial step takes some of the next tap's weights too. They meet the zeros beyond the input.
  void load_weights(const Ring<T>& at) const {
    barrier_expect(at.full(), T.stage_bytes());
    if constexpr (Args::kWeightsInRows) {
#pragma unroll
      for (int first = 0; first < T.n; first += kPanelColumns)
        tma_load(at.right() + first * T.k * 2, args_.weight_map, at.full(), column_ + first, channel_, z_,
                 image_);
    } else if constexpr (Args::kBatched) {
      tma_load(at.right(), args_.weight_map, at.full(), channel_, column_, z_, image_);
    } else if constexpr (T.share == 1) {
      tma_load(at.right(), args_.weight_map, at.full(), tap_start_ + channel_, column_);
    } else {
      const int part = blockIdx.x % T.share * (T.n / T.share);
      tma_multicast(at.right() + part * T.k * 2, args_.weight_map, at.full(), tap_start_ + channel_,
                    column_ + part, (1 << T.share) - 1);
    }
  }

  // For a stage that still holds the right weights.
  void keep_weights(const Ring<T>& at) const { barrier_expect(at.full(), T.m * T.k * 2); }

  void prefetch_weights() const {
    if constexpr (!Args::kBatched && !Args::kWeightsInRows)
      tma_prefetch(args_.weight_map, tap_start_ + channel_, column_);
  }

  void next() {
    channel_ += Args::kStepDepth;
    if constexpr (Args::kConvolution) {
      if (channel_ < args_.channels) return;
      channel_ = 0;
      tap_start_ += args_.tap_pitch;
      if (++dx_ < args_.filter_width) return;
      dx_ = 0;
      ++dy_;
      if (!Args::kVolume || dy_ < args_.filter_height) return;
      dy_ = 0;
      ++dz_;
    }
  }

 private:
  const Args& args_;
  int row_;
  int column_;
  int channel_;
  int tap_start_ = 0;
  int first_channel_ = 0;
  int x_ = 0;
  int y_ = 0;
  int z_ = 0;
  int image_ = 0;
  int dx_ = 0;
  int dy_ = 0;
  int dz_ = 0;
};

// One thread loads `steps` steps, from the cursor on.
template <HopperTile T, class Args>
inline void produce(Cursor<T, Args>& cursor, Ring<T>& ring, int steps, bool has_weights = false) {
#pragma unroll 1
  for (int step = 0; step < steps; ++step, cursor.next(), ring.next()) {
    ring.await_empty();
    has_weights ? cursor.keep_weights(ring) : cursor.load_weights(ring);
    cursor.load_input(ring);
  }
}

// The same for a block's first tile. Constant weights do not depend on earlier kernels, so they load while
// those still run: into the ring as far as it goes, and then, if `prefetch`, into L2.
template <HopperTile T, class Args>
inline void produce_first(Cursor<T, Args>& cursor, Ring<T>& ring, int steps, bool prefetch) {
  if constexpr (!Args::kConstantWeights) wait_for_predecessors();
  const int early = min(steps, ring.stages);
  Cursor<T, Args> ahead = cursor;
  Ring<T> at = ring;
#pragma unroll 1
  for (int step = 0; step < early; ++step, ahead.next(), at.next()) ahead.load_weights(at);
#pragma unroll 1
  for (int step = early; prefetch && step < steps; ++step, ahead.next()) ahead.prefetch_weights();
  wait_for_predecessors();
#pragma unroll 1
  for (int step = 0; step < early; ++step, cursor.next(), ring.next()) cursor.load_input(ring);
  produce(cursor, ring, steps - early);
}

// Starting from the bias takes its loads and additions out of the epilogue. It is masked and not skipped:
// with a branch here, ptxas serialises every wgmma.
template <class Args, class Sum, int Strips, int Count>
inline void start_from_bias(Sum (&sums)[Strips][Count], const Args& args, int column, u32 mask = ~0u) {
#pragma unroll
  for (int j = 0; j < Count / 4; ++j) {
    uint2 pair{};
    if constexpr (Args::kHasBias) {
      const int within = Args::kQuads ? j / 2 * 8 + lane_index() % 4 * 2 + j % 2 : lane_index() % 4 + 4 * j;
      pair = __ldg(reinterpret_cast<const uint2*>(args.bias + column) + within);
    }
#pragma unroll
    for (auto& strip : sums) {
      strip[4 * j] = strip[4 * j + 2] = bit_cast<Sum>(pair.x & mask);
      strip[4 * j + 1] = strip[4 * j + 3] = bit_cast<Sum>(pair.y & mask);
    }
  }
}

// See padded_filters.cuh. `row_of(strip, i)` is the number of the i-th of the warp's 16 rows, or -1.
template <class Args, class Sum, int Strips, int Count>
inline void mend_strips(Sum (&sums)[Strips][Count], const Args& args, int first_column, auto row_of) {
  if constexpr (Args::kPaddedFilters) {
    mend_sums(reinterpret_cast<f32(&)[Strips * Count]>(sums), [&](int i, f32 sum) {
      const int row = row_of(i / Count, i / 2 % 2 * 8 + lane_index() / 4);
      const int filter = first_column + i % Count / 4 * 8 + lane_index() % 4 * 2 + i % 2;
      if (row < 0 || filter >= args.columns) return sum;
      sum = sum_of_true_taps(args, row, filter);
      const int column =
          Args::kQuads ? filter / 16 * 16 + filter % 8 / 2 * 4 + filter / 8 % 2 * 2 + i % 2 : filter;
      if constexpr (Args::kHasBias) sum += args.bias[column];
      return sum;
    });
  }
}

// Adds a stage to one warpgroup's strips of 64 rows, the first of which is `first_strip` of the tile.
template <class Element, bool WeightsInRows, HopperTile T, int Strips>
inline void multiply_stage(SumOf<Element> (&sums)[Strips][T.n / 2], const Ring<T>& ring, int first_strip) {
  const u64 a = descriptor<T.k>(ring.left() + first_strip * 64 * T.k * 2);
  const u64 b = WeightsInRows ? descriptor_of_panels<kPanelColumns * T.k * 2>(ring.right())
                              : descriptor<T.k>(ring.right());
  ring.await_full();
  mma_fence();
#pragma unroll
  for (int k = 0; k < T.k / 16; ++k) {
    // In units of 16 bytes: 2 for 16 elements of depth, or 128 if those are rows; and 8 * T.k for 64 rows.
#pragma unroll
    for (int strip = 0; strip < Strips; ++strip)
      mma<Element, true, WeightsInRows>(sums[strip], a + 8 * T.k * strip + 2 * k,
                                        b + (WeightsInRows ? 128 : 2) * k);
  }
}

// Takes a warpgroup through `steps` stages. `multiply(step)` waits for the ring's stage, and issues its
// products.
template <HopperTile T>
inline void consume(auto& sums, Ring<T>& ring, int steps, auto multiply, auto all_issued) {
  Ring<T> previous = ring;
  pin(sums);
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    multiply(step);
    mma_commit();
    mma_wait<1>();  // One group stays in flight, so the tensor cores never drain.
    if (step > 0) previous.release();
    previous = ring;
    ring.next();
  }
  all_issued();
  mma_wait<0>();
  pin(sums);
  previous.release();
}

}  // namespace ingot::cuda
