// A convolution whose filters were padded with zeros, to suit the tensor cores, multiplies inputs outside its
// true window. Zero times a NaN or an infinity is NaN, so a sum that is NaN is computed again without the
// zeros.
#pragma once
#include "storage.cuh"

namespace ingot::cuda {

// `filter` counts through all groups.
template <class Args>
inline f32 sum_of_true_taps(const Args& args, u32 row, u32 filter) {
  const u32 line = row / args.output_width;
  const u32 plane = line / args.output_height;
  const auto* image =
      args.input + plane / args.output_depth * args.input_pitch + filter / args.group_columns * args.channels;
  f32 sum = 0;
#pragma unroll 1
  for (u32 tap = 0; tap < args.filter_width * args.filter_height * args.filter_depth && sum == sum; ++tap) {
    const u32 tap_line = tap / args.filter_width;
    const u32 x =
        row % args.output_width * args.stride_x - args.pad_x + tap % args.filter_width * args.dilation_x;
    const u32 y = line % args.output_height * args.stride_y - args.pad_y +
                  tap_line % args.filter_height * args.dilation_y;
    const u32 z = plane % args.output_depth * args.stride_z - args.pad_z +
                  tap_line / args.filter_height * args.dilation_z;
    if (x >= args.input_width || y >= args.input_height || z >= args.input_depth) continue;
    const auto* pixel = image + x * args.pitch_x + y * args.pitch_y + z * args.pitch_z;
    const auto* weights = args.weights + filter * args.weight_pitch + tap * args.tap_pitch;
#pragma unroll 1
    for (int channel = 0; channel < args.channels; ++channel) {
      const f32 weight = load<1>(weights + channel)[0];
      sum += weight * load<1>(pixel + channel, weight != 0)[0];
    }
  }
  return sum;
}

// Replaces each sum that is NaN by `again(its index, itself)`. Without one, it costs an addition for each.
template <int Count>
inline void mend_sums(f32 (&sums)[Count], auto again) {
  f32 totals[4] = {};
#pragma unroll
  for (int i = 0; i < Count; ++i) totals[i % 4] += sums[i];
  const f32 total = totals[0] + totals[1] + (totals[2] + totals[3]);
  if (__builtin_expect(!__any_sync(~0u, total != total), 1)) return;

  // A copy that is indexed at run time, so that the sums themselves stay in registers.
  f32 copy[Count];
#pragma unroll
  for (int i = 0; i < Count; ++i) copy[i] = sums[i];
#pragma unroll 1
  for (int i = 0; i < Count; ++i) {
    if (copy[i] != copy[i]) copy[i] = again(i, copy[i]);
  }
  __syncwarp();
#pragma unroll
  for (int i = 0; i < Count; ++i) sums[i] = copy[i];
}

}  // namespace ingot::cuda
