// Tiles for a convolution with few filters and no stride, which would otherwise be bound by loading each
// pixel once for each tap. A strip is a patch of 8x8 pixels. Its input is loaded once, with its halo, and
// each tap is a view of that: wgmma's groups of 8 rows may lie any distance apart, and the swizzle follows
// addresses. A block keeps one tile of columns, and so its weights stay in shared memory if they fit. A step
// is a run of channels; in a volume, of one plane of the filter.
#pragma once
#include "main_loop.cuh"

namespace ingot::cuda {

template <HopperTile T, class Element, class Args>
struct PatchWalk {
  using Sum = SumOf<Element>;
  static constexpr int kTaps = Args::kFilterHeight * Args::kFilterWidth;
  static constexpr int kInputWidth = 7 + Args::kFilterWidth;
  static constexpr int kInputBytes = kInputWidth * (7 + Args::kFilterHeight) * T.k * 2;
  static constexpr int kWeightBytes = T.n * T.k * 2;  // Of one tap and step.
  static constexpr int kPatches = T.m / 64;

  struct Place {
    int x;
    int y;
    int image;  // In a volume it counts the planes of all images.
    void at(int column, auto use) const { use(column, x, y, image); }
    int row(const Args& args, int i) const {
      const int number = (image * args.output_height + y + i / 8) * args.output_width + x + i % 8;
      return x + i % 8 < args.output_width && y + i / 8 < args.output_height && number < args.rows ? number
                                                                                                   : -1;
    }
  };

  static Place place(const Args& args, u32 patch, int warp) {
    const u32 across = (args.output_width + 7) / 8;
    const u32 down = (args.output_height + 7) / 8;
    return {int(patch % across * 8), int(patch / across % down * 8) + warp % 4 * 2,
            int(patch / across / down)};
  }

  static u32 column_tiles(const Args& args) { return (args.columns + T.n - 1) / T.n; }
  static constexpr bool kWeightsStay = T.passing_bytes == 0;
  static u32 weights(const Ring<T>& ring, int step) {
    if constexpr (!kWeightsStay) return ring.left() + kPatches * T.patch_bytes;
    return epilogue_space() + T.epilogue_bytes() + step * kTaps * kWeightBytes;
  }
  static u32 weights_arrived() { return spare_barrier(T.teams + T.warps() * T.slots); }

  static void for_tiles(const Args& args, int first, int every, auto visit) {
    const int count = (args.patches + kPatches - 1) / kPatches;
    const int walkers = gridDim.x / column_tiles(args);
    for (int i = blockIdx.x / column_tiles(args) + first * walkers; i < count; i += every * walkers) {
      visit((args.backwards ? count - 1 - i : i) * kPatches, blockIdx.x % column_tiles(args) * T.n);
    }
  }

  static void load_weights(const Args& args, u32 to, u32 barrier, u32 step, int column) {
    const u32 steps_in_plane = args.steps / args.filter_depth;
    const int first =
        step / steps_in_plane * kTaps * args.tap_pitch + step % steps_in_plane * Args::kStepDepth;
#pragma unroll 1
    for (int tap = 0; tap < kTaps; ++tap)
      tma_load(to + tap * kWeightBytes, args.weight_map, barrier, first + tap * args.tap_pitch, column);
  }

  static void producer(const Args& args) {
    const u32 column = blockIdx.x % column_tiles(args) * T.n;
    if constexpr (!Args::kConstantWeights) wait_for_predecessors();
    const u32 steps_in_plane = args.steps / args.filter_depth;
    Ring<T> ring{args.stages};
    if constexpr (kWeightsStay) {
      barrier_expect(weights_arrived(), args.steps * kTaps * kWeightBytes);
#pragma unroll 1
      for (int step = 0; step < args.steps; ++step)
        load_weights(args, weights(ring, step), weights_arrived(), step, column);
    }
    const int first_channel = column / args.group_columns * args.channels;
    wait_for_predecessors();
    for_tiles(args, 0, 1, [&](int first_patch, int /*column*/) {
#pragma unroll 1
      for (int step = 0; step < args.steps; ++step, ring.next()) {
        ring.await_empty();
        barrier_expect(ring.full(), kPatches * kInputBytes + (kWeightsStay ? 0 : kTaps * kWeightBytes));
        if constexpr (!kWeightsStay) load_weights(args, weights(ring, step), ring.full(), step, column);
#pragma unroll 1
        for (int i = 0; i < kPatches; ++i) {
          const Place at = place(args, first_patch + i, 0);
          const u32 to = ring.left() + i * T.patch_bytes;
          if constexpr (Args::kVolume) {
            const int z = u32(at.image) % args.output_depth + step / steps_in_plane - args.pad_z;
            tma_load(to, args.input_map, ring.full(),
                     first_channel + step % steps_in_plane * Args::kStepDepth, at.x - args.pad_x,
                     at.y - args.pad_y, z, u32(at.image) / args.output_depth);
          } else {
            tma_load(to, args.input_map, ring.full(), first_channel + step * Args::kStepDepth,
                     at.x - args.pad_x, at.y - args.pad_y, at.image);
          }
        }
      }
    });
  }

  static void await_weights() {
    if constexpr (kWeightsStay) barrier_wait(weights_arrived(), 0);
  }

  template <int Strips>
  static void multiply(Sum (&sums)[Strips][T.n / 2], const Ring<T>& ring, int first_strip, int step) {
    const u64 a = descriptor<T.k, kInputWidth>(ring.left() + first_strip * T.patch_bytes);
    const u64 b = descriptor<T.k>(weights(ring, step));
    ring.await_full();
    mma_fence();
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
      const int shift = (tap / Args::kFilterWidth * kInputWidth + tap % Args::kFilterWidth) * T.k * 2;
#pragma unroll
      for (int k = 0; k < T.k / 16; ++k) {
#pragma unroll
        for (int strip = 0; strip < Strips; ++strip) {
          mma<Element>(sums[strip], a + (strip * T.patch_bytes + shift) / 16 + 2 * k,
                       b + tap * kWeightBytes / 16 + 2 * k);
        }
      }
    }
  }
};

}  // namespace ingot::cuda
