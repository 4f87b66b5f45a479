// Depthwise convolution, channels last. A thread computes `Lanes` channels of a patch of Rows x Columns
// pixels, and loads each input that the patch needs once. Weights are [filter row, filter column, channel].
// A large filter takes several passes, each with kFilterHeight of its rows.
// Codes are multiplied as floats, which hold these few sums exactly.
#pragma once
#include "scalar.cuh"

namespace ingot::cuda {

template <int Rows, int Columns, int Count, class Element, class Weight, class Args, class Epilogue>
struct Depthwise {
  static constexpr int kTaps = Args::kFilterHeight * Args::kFilterWidth;
  static constexpr int kReachY =
      (Rows - 1) * Args::kStrideY + (Args::kFilterHeight - 1) * Args::kDilationY + 1;
  static constexpr int kReachX =
      (Columns - 1) * Args::kStrideX + (Args::kFilterWidth - 1) * Args::kDilationX + 1;

  // The tap by which output `at` of the patch reads its input `from`, along one axis; or -1.
  static constexpr int tap_of(int from, int at, int stride, int dilation, int size) {
    const int offset = from - at * stride;
    return offset >= 0 && offset % dilation == 0 && offset / dilation < size ? offset / dilation : -1;
  }
  static constexpr int tap_y(int from, int at) {
    return tap_of(from, at, Args::kStrideY, Args::kDilationY, Args::kFilterHeight);
  }
  static constexpr int tap_x(int from, int at) {
    return tap_of(from, at, Args::kStrideX, Args::kDilationX, Args::kFilterWidth);
  }

  static void add_input(Lanes<f32, Count> (&sums)[Rows * Columns],
                        const Packed<Weight, Count> (&weights)[kTaps], const Element* from, bool inside,
                        int y, int x) {
    bool is_used = false;
#pragma unroll
    for (int at = 0; at < Rows * Columns; ++at)
      is_used |= tap_y(y, at / Columns) >= 0 && tap_x(x, at % Columns) >= 0;
    if (!is_used) return;
    auto input = load<Count>(from, inside);
    if constexpr (Args::kFill != 0) {
#pragma unroll
      for (u32& word : input.word) word = inside ? word : (Args::kFill & 0xff) * 0x01010101u;
    }
#pragma unroll
    for (int at = 0; at < Rows * Columns; ++at) {
      const int dy = tap_y(y, at / Columns);
      const int dx = tap_x(x, at % Columns);
      if (dy < 0 || dx < 0) continue;
#pragma unroll
      for (int lane = 0; lane < Count; ++lane)
        sums[at][lane] += op::cast<f32>(input[lane]) * weights[dy * Args::kFilterWidth + dx][lane];
    }
  }

  static void run(const Args& args) {
    launch_dependents();
    const u32 vectors = args.columns / Count;
    const u32 across = (args.output_width + Columns - 1) / Columns;
    const u32 down = (args.output_height + Rows - 1) / Rows;
    const u32 thread = (args.backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x) * blockDim.x + threadIdx.x;
    const u32 patch = thread / vectors;
    const int channel = thread % vectors * Count;
    const int first_x = patch % across * Columns;
    const int first_y = patch / across % down * Rows;
    const int image = patch / across / down;
    const bool active = thread < args.threads;

    if constexpr (!Args::kConstantWeights) wait_for_predecessors();
    Packed<Weight, Count> weights[kTaps];
    const auto load_weights = [&](int pass) {
#pragma unroll
      for (int tap = 0; tap < kTaps; ++tap)
        weights[tap] = load<Count>(args.weights + (pass * kTaps + tap) * args.columns + channel);
    };
    load_weights(0);
    Packed<f32, Count> bias = {};
    if constexpr (Args::kHasBias) bias = load<Count>(args.bias + channel);
    Lanes<f32, Count> sums[Rows * Columns];
#pragma unroll
    for (auto& sum : sums) {
#pragma unroll
      for (int lane = 0; lane < Count; ++lane) sum[lane] = bias[lane];
    }
    const int left = first_x * Args::kStrideX - args.pad_x;
    const int top = first_y * Args::kStrideY - args.pad_y;
    const Element* corner =
        args.input + image * args.input_pitch + top * i64(args.pitch_y) + left * i64(args.pitch_x) + channel;
    Epilogue::load_early(args, channel);
    wait_for_predecessors();

#pragma unroll 1
    for (int pass = 0; pass < Args::kPasses; ++pass) {
      const int down_by = pass * Args::kFilterHeight * Args::kDilationY;
      if (pass > 0) load_weights(pass);
#pragma unroll
      for (int y = 0; y < kReachY; ++y) {
#pragma unroll
        for (int x = 0; x < kReachX; ++x) {
          const bool inside =
              active && u32(top + down_by + y) < args.input_height && u32(left + x) < args.input_width;
          add_input(sums, weights, corner + (down_by + y) * i64(args.pitch_y) + x * i64(args.pitch_x), inside,
                    y, x);
        }
      }
    }
#pragma unroll
    for (int at = 0; at < Rows * Columns; ++at) {
      const int y = first_y + at / Columns;
      const int x = first_x + at % Columns;
      const bool valid = active && y < args.output_height && x < args.output_width;
      const auto row = Epilogue::locate(args, (image * args.output_height + y) * args.output_width + x);
      Epilogue::store(args, row, channel, valid,
                      Epilogue::apply(args, Epilogue::load(args, row, channel, valid), sums[at]));
    }
  }
};

}  // namespace ingot::cuda
