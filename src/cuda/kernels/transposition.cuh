// A copy whose input is contiguous along one axis, `across`, and its output along another, `down`. A block
// takes a tile through shared memory, so that both its reads and its writes are whole lines.
#pragma once
#include "storage.cuh"

namespace ingot::cuda {

struct MatrixOffsets {
  i64 input = 0;
  i64 output = 0;
};

// Matrices::locate(args, number) gives the MatrixOffsets of a position along the other axes.
template <class In, class Out, class Matrices, class Args>
struct Transposition {
  using Wide = typename Storage<Out>::Wide;
  static constexpr int kAcross = Args::kAcross;
  static constexpr int kDown = Args::kDown;
  static constexpr int kInLanes = Args::kInLanes;
  static constexpr int kOutLanes = Args::kOutLanes;
  static constexpr int kEach = kAcross * kDown / Args::kThreads;

  static void run(const Args& args) {
    __shared__ Wide tile[kDown][kAcross + 1];
    launch_dependents();
    const u32 tiles_across = (args.across + kAcross - 1) / kAcross;
    const u32 tiles_down = (args.down + kDown - 1) / kDown;
    const int left = blockIdx.x % tiles_across * kAcross;
    const int top = blockIdx.x / tiles_across % tiles_down * kDown;
    const MatrixOffsets matrix = Matrices::locate(args, blockIdx.x / tiles_across / tiles_down);
    const In* input = args.input + matrix.input + top * args.input_pitch + left;
    Out* output = args.output + matrix.output + left * args.output_pitch + top;
    const auto is_inside = [&](int y, int x) { return top + y < args.down && left + x < args.across; };
    wait_for_predecessors();

    Packed<In, kInLanes> loaded[kEach / kInLanes];
#pragma unroll
    for (int i = 0; i < kEach / kInLanes; ++i) {
      const int at = (i * Args::kThreads + threadIdx.x) * kInLanes;
      loaded[i] = load<kInLanes>(input + at / kAcross * args.input_pitch + at % kAcross,
                                 is_inside(at / kAcross, at % kAcross));
    }
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int at = (i / kInLanes * Args::kThreads + threadIdx.x) * kInLanes;
      tile[at / kAcross][at % kAcross + i % kInLanes] = loaded[i / kInLanes][i % kInLanes];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kEach / kOutLanes; ++i) {
      const int at = (i * Args::kThreads + threadIdx.x) * kOutLanes;
      Wide values[kOutLanes];
#pragma unroll
      for (int lane = 0; lane < kOutLanes; ++lane) values[lane] = tile[at % kDown + lane][at / kDown];
      store<kOutLanes>(output + at / kDown * args.output_pitch + at % kDown, values,
                       is_inside(at % kDown, at / kDown));
    }
  }
};

}  // namespace ingot::cuda
