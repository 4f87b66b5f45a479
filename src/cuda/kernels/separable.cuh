// A depthwise convolution whose results never leave their registers: they are the first operand of the mma of
// a pointwise one.
//
// A quad takes a run of Pixels along a line, and each of its lanes 8 of a step's 32 channels. A warp has
// eight runs, and 8 * Tiles of the filters. Split warps share their runs, and take the steps in turn.
//
// Args has `depthwise`, as [taps, padded channels], and `pointwise`, as [steps, padded filters, 32].
// Between::apply is the first epilogue, for 8 channels. The Epilogue has two lanes.
#pragma once

#include "shared.cuh"

namespace ingot::cuda {

template <int Pixels, int Tiles, int Split, class Element, class Args, class Between, class Epilogue>
struct Separable {
  static constexpr int kStrips = Pixels / 2;  // An mma has two pixels of each run.
  static constexpr int kReach = (Pixels - 1) * Args::kStride + Args::kFilterWidth;
  static constexpr int kLanes = 8;
  static constexpr int kStepChannels = 4 * kLanes;
  static constexpr int kWarps = Args::kThreads / 32;
  using Chunk = Packed<Element, kLanes>;
  using Sums = f32[kStrips * Tiles][4];

  struct Run {
    const Element* corner;  // Under the first tap of its first pixel.
    int x;
    int y;
    int row;    // Of that pixel, in the result.
    int count;  // Of the pixels that exist.
  };

  static Run locate(const Args& args, u32 index) {
    const u32 across = (args.output_width + Pixels - 1) / Pixels;
    const u32 line = index / across;
    const int first = index % across * Pixels;
    const int x = first * Args::kStride - args.pad_x;
    const int y = line % args.output_height * Args::kStride - args.pad_y;
    const Element* corner = args.input + line / args.output_height * args.input_pitch +
                            y * i64(args.pitch_y) + x * i64(args.pitch_x);
    if (index >= args.runs) return {corner, x, args.input_height, 0, 0};
    return {corner, x, y, int(line * args.output_width + first), args.output_width - first};
  }

  static Chunk load_weights(const Element* from) {
    return bit_cast<Chunk>(__ldg(reinterpret_cast<const uint4*>(from)));
  }

  static const Element* pointwise_weights(const Args& args, int step, int first_filter) {
    return args.pointwise + (step * args.padded_filters + first_filter) * kStepChannels +
           lane_index() * kLanes;
  }

  static void convolve(const Args& args, const Run& run, int channel, Chunk (&results)[Pixels]) {
    const bool exists = channel < args.channels;
    Chunk inputs[Args::kFilterHeight][kReach];
#pragma unroll
    for (int i = 0; i < Args::kFilterHeight * kReach; ++i) {
      const int dy = i / kReach;
      const int dx = i % kReach;
      const bool inside =
          exists & (u32(run.y + dy) < args.input_height) & (u32(run.x + dx) < args.input_width);
      inputs[dy][dx] = load<kLanes>(run.corner + channel + (dy * args.pitch_y + dx * args.pitch_x), inside);
    }

    Lanes<f32, kLanes> sums[Pixels] = {};
#pragma unroll
    for (int tap = 0; tap < Args::kFilterHeight * Args::kFilterWidth; ++tap) {
      const Chunk weights = load_weights(args.depthwise + tap * args.padded_channels + channel);
#pragma unroll
      for (int i = 0; i < Pixels * kLanes; ++i) {
        const Chunk& input =
            inputs[tap / Args::kFilterWidth][i / kLanes * Args::kStride + tap % Args::kFilterWidth];
        sums[i / kLanes][i % kLanes] += input[i % kLanes] * weights[i % kLanes];
      }
    }
#pragma unroll
    for (int pixel = 0; pixel < Pixels; ++pixel) {
      const Chunk result = Chunk::of(Between::apply(args, channel, sums[pixel]).lane);
#pragma unroll
      for (int i = 0; i < 4; ++i) results[pixel].word[i] = exists ? result.word[i] : 0;
    }
  }

  // The order of an mma's depth is free, so a lane's 8 channels are its share of two.
  static void multiply(const Element* weights, const Chunk (&pixels)[Pixels], Sums& sums) {
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) {
      const Chunk filters = load_weights(weights + tile * 8 * kStepChannels);
#pragma unroll
      for (int i = 0; i < 2 * kStrips; ++i) {
        const u32* upper = pixels[i / 2 * 2].word + i % 2 * 2;
        const u32* lower = pixels[i / 2 * 2 + 1].word + i % 2 * 2;
        const u32 a[] = {upper[0], lower[0], upper[1], lower[1]};
        warp_mma<Element>(sums[i / 2 * Tiles + tile], a, filters.word[i % 2 * 2],
                          filters.word[i % 2 * 2 + 1]);
      }
    }
  }

  // One mma's sums: two pixels, and two filters.
  class Piece {
   public:
    Piece() = default;
    Piece(const Args& args, const Run& run, int first_filter, int index)
        : pixel_(index / Tiles * 2),
          column_(first_filter + index % Tiles * 8 + lane_index() % 4 * 2),
          count_(index < kStrips * Tiles && column_ < args.columns ? run.count : 0) {
      if constexpr (Args::kHasBias) bias_ = load_constants<2>(args.bias + column_);
#pragma unroll
      for (int i = 0; i < 2; ++i)
        loaded_[i] =
            Epilogue::load(args, Epilogue::locate(args, run.row + pixel_ + i), column_, pixel_ + i < count_);
    }

    void finish(const Args& args, const Run& run, const f32* sums) const {
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const auto result =
            Epilogue::apply(args, loaded_[i], {sums[2 * i] + bias_[0], sums[2 * i + 1] + bias_[1]});
        Epilogue::store(args, Epilogue::locate(args, run.row + pixel_ + i), column_, pixel_ + i < count_,
                        result);
      }
    }

   private:
    int pixel_;
    int column_;
    int count_;
    Lanes<f32, 2> bias_ = {};
    typename Epilogue::Loaded loaded_[2];
  };

  // The pieces are dealt round the warps of a split, which add them up in a fixed order.
  static constexpr int kOwnPieces = (kStrips * Tiles + Split - 1) / Split;

  static void add_across_warps(Sums& sums, int warp) {
    const auto place = [](int warp, int piece) {
      return shared_base() + ((warp * kStrips * Tiles + piece) * 32 + lane_index()) * 16;
    };
#pragma unroll
    for (int piece = 0; piece < kStrips * Tiles; ++piece) store_shared_four(place(warp, piece), sums[piece]);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kOwnPieces; ++i) {
      const int piece = i * Split + warp % Split;
      if (piece >= kStrips * Tiles) break;
#pragma unroll
      for (int from = 0; from < Split; ++from) {
        const auto part = bit_cast<Lanes<f32, 4>>(load_shared(place(warp / Split * Split + from, piece)));
#pragma unroll
        for (int l = 0; l < 4; ++l) sums[i][l] = from == 0 ? part[l] : sums[i][l] + part[l];
      }
    }
  }

  static void prefetch_weights(const Args& args, int step, int first_filter) {
    const int channel = step * kStepChannels + lane_index() % 4 * kLanes;
    Between::prefetch(args, channel);
#pragma unroll
    for (int tap = 0; tap < Args::kFilterHeight * Args::kFilterWidth; ++tap)
      fetch_into_l1(args.depthwise + tap * args.padded_channels + channel);
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile)
      fetch_into_l1(pointwise_weights(args, step, first_filter + 8 * tile));
    if constexpr (Args::kHasBias) fetch_into_l1(args.bias + first_filter + lane_index() % Tiles * 8);
  }

  static void run(const Args& args) {
    const int warp = warp_index();
    const u32 across = (args.columns + 8 * Tiles - 1) / (8 * Tiles);
    const u32 block = args.backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    const int first_filter = block % across * 8 * Tiles;
    const Run run = locate(args, (block / across * (kWarps / Split) + warp / Split) * 8 + lane_index() / 4);
    const int steps = args.padded_channels / kStepChannels;
#pragma unroll 1
    for (int step = warp % Split; Split > 1 && step < steps; step += Split)
      prefetch_weights(args, step, first_filter);
    launch_dependents();
    wait_for_predecessors();

    constexpr bool kLoadsEarly = kOwnPieces <= 4;
    Piece pieces[kOwnPieces];
    const auto load_pieces = [&] {
#pragma unroll
      for (int i = 0; i < kOwnPieces; ++i)
        pieces[i] = Piece(args, run, first_filter, i * Split + warp % Split);
    };
    if constexpr (kLoadsEarly) load_pieces();
    Sums sums = {};
#pragma unroll 1
    for (int step = warp % Split; step < steps; step += Split) {
      Chunk pixels[Pixels];
      convolve(args, run, step * kStepChannels + lane_index() % 4 * kLanes, pixels);
      multiply(pointwise_weights(args, step, first_filter), pixels, sums);
    }
    if constexpr (!kLoadsEarly) load_pieces();
    if constexpr (Split > 1) add_across_warps(sums, warp);
#pragma unroll
    for (int i = 0; i < kOwnPieces; ++i) pieces[i].finish(args, run, sums[i]);
  }
};

}  // namespace ingot::cuda
