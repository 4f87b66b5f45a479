// Brings TiledGemm's operands into shared memory. Each thread copies one 16-byte chunk of some rows of its
// team's step.
#pragma once

#include "shared.cuh"
#include "tiled_shape.h"

namespace ingot::cuda {

template <TiledShape T>
inline int team_index() {
  return T.teams > 1 ? threadIdx.x / T.team_threads() : 0;
}

template <TiledShape T>
inline int index_in_team() {
  return T.teams > 1 ? threadIdx.x % T.team_threads() : threadIdx.x;
}

// The row of the weights that an mma has as its column `place`, so that a thread's sums are runs of `Length`.
template <int Length>
inline int filter_in_runs(u32 place) {
  const u32 within = place % (4 * Length);
  return place - within + within % 8 / 2 * Length + within / 8 * 2 + within % 2;
}

// What lies beyond an operand loads as zero, so steps beyond the last may be copied too.
template <TiledShape T, class Element, class Args>
class TiledLoader {
 public:
  static constexpr int kChunks = T.chunks_of_thread();

  TiledLoader(const Args& args, int first_row, int first_column, int outer, int inner)
      : args_(args),
        rows_left_(args.rows - first_row - own_row()),
        columns_left_(args.columns - first_column - filter_in_runs<T.run_length>(own_row())) {
    input_ = args.input + outer * args.input_outer + inner * args.input_inner;
    weights_ = args.weights + outer * args.weight_outer + inner * args.weight_inner +
               (first_column + filter_in_runs<T.run_length>(own_row())) * args.weight_pitch;
    if constexpr (Args::kConvolution) {
#pragma unroll
      for (int i = 0; i < kInputChunks; ++i)
        pixels_[i] = locate(min(first_row + own_row() + i * kRowsAtOnce, args.rows - 1));
    } else {
      input_ += (first_row + own_row()) * args.input_pitch;
    }
    advance((team_index<T>() * 8 + threadIdx.x % 8) * kChunk);
  }

  // Begins to copy one of this thread's chunks of the next step.
  void copy(u32 stage, int chunk) {
    const Source from = chunk < kInputChunks ? input_chunk(chunk) : weight_chunk(chunk - kInputChunks);
    if constexpr (Args::kWholeChunks && T.copies_async) {
      copy_whole_chunk(place(stage, chunk), from.start, from.exists && from.elements > 0);
    } else if constexpr (Args::kWholeChunks) {
      held_[chunk] = load<4>(reinterpret_cast<const u32*>(from.start), from.exists && from.elements > 0);
    } else if constexpr (T.copies_async) {
      copy_chunk(place(stage, chunk), from.start, from.bytes());
    } else {
      held_[chunk] = load_chunk(from.start, from.bytes());
    }
  }

  // After all chunks of a step.
  void end_step(u32 stage) {
    commit_copies();
    held_for_ = stage;
    advance(T.teams * 8 * kChunk);
  }

  // Returns once all but the last `Pending` steps of this thread are in shared memory.
  template <int Pending>
  void await() const {
    if constexpr (T.copies_async) {
      wait_for_copies<Pending>();
    } else if constexpr (Pending == 0) {
#pragma unroll
      for (int chunk = 0; chunk < kChunks; ++chunk)
        store_shared_four(place(held_for_, chunk), held_[chunk].word);
    }
  }

 private:
  static constexpr int kChunk = 16 / sizeof(Element);
  static constexpr int kRowsAtOnce = T.team_threads() / 8;
  static constexpr int kInputChunks = T.m / kRowsAtOnce;

  struct Source {
    const Element* start;
    bool exists;
    int elements;  // From there to the end of its row.

    int bytes() const { return exists ? max(0, min(elements, kChunk)) * sizeof(Element) : 0; }
  };

  // Of a row's first tap.
  struct Pixel {
    const Element* start;
    int x;
    int y;
    int z;
  };

  static int own_row() { return index_in_team<T>() / 8; }

  static u32 place(u32 stage, int chunk) {
    return stage + swizzled(own_row(), threadIdx.x % 8) + chunk * kRowsAtOnce * kStepBytes;
  }

  Pixel locate(u32 row) const {
    const u32 line = row / args_.output_width;
    const u32 plane = line / args_.output_height;
    const int x = row % args_.output_width * args_.stride_x - args_.pad_x;
    const int y = line % args_.output_height * args_.stride_y - args_.pad_y;
    const int z = plane % args_.output_depth * args_.stride_z - args_.pad_z;
    const i64 image = plane / args_.output_depth;
    return {input_ + image * args_.input_pitch + x * args_.pitch_x + y * args_.pitch_y + z * args_.pitch_z, x,
            y, z};
  }

  Source weight_chunk(int i) const {
    // The order only moves a number's bits, so that of a sum is the sum of its terms'.
    const int filter = filter_in_runs<T.run_length>(i * kRowsAtOnce);
    return {weights_ + depth_ + filter * args_.weight_pitch, filter < columns_left_, args_.depth - depth_};
  }

  Source input_chunk(int i) const {
    if constexpr (Args::kConvolution) {
      const Pixel& pixel = pixels_[i];
      const bool inside = (u32(pixel.x + tap_[0] * args_.dilation_x) < args_.input_width) &
                          (u32(pixel.y + tap_[1] * args_.dilation_y) < args_.input_height) &
                          (u32(pixel.z + tap_[2] * args_.dilation_z) < args_.input_depth);
      return {pixel.start + tap_offset_ + channel_, inside && depth_ < args_.depth,
              args_.channels - channel_};
    } else {
      return {input_ + depth_ + i * kRowsAtOnce * args_.input_pitch, i * kRowsAtOnce < rows_left_,
              args_.depth - depth_};
    }
  }

  void next_tap() {
    channel_ -= args_.tap_pitch;
    if (++tap_[0] < args_.filter_width) return;
    tap_[0] = 0;
    if (++tap_[1] < args_.filter_height || !Args::kVolume) return;
    tap_[1] = 0;
    ++tap_[2];
  }

  void advance(int elements) {
    depth_ += elements;
    if constexpr (Args::kConvolution) {
      channel_ += elements;
      if (channel_ < args_.tap_pitch) return;
#pragma unroll 1
      while (channel_ >= args_.tap_pitch) next_tap();
      tap_offset_ = tap_[0] * args_.dilation_x * args_.pitch_x + tap_[1] * args_.dilation_y * args_.pitch_y +
                    tap_[2] * args_.dilation_z * args_.pitch_z;
    }
  }

  const Args& args_;
  int rows_left_;
  int columns_left_;
  const Element* input_;
  const Element* weights_;
  Pixel pixels_[kInputChunks];
  int depth_ = 0;
  int channel_ = 0;
  int tap_[3] = {};
  i64 tap_offset_ = 0;
  Packed<u32, 4> held_[kChunks];
  u32 held_for_ = 0;
};

}  // namespace ingot::cuda
