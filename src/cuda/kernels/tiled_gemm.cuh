// Matrix products and convolutions for any GPU: batched, grouped, and of up to three spatial axes. Tiles of
// 128-byte rows pass through shared memory to mma.sync, or else to plain multiply-adds.
//
// Both operands have their depth contiguous and their rows aligned to 16 bytes. A batch index is two:
// `outer` and `inner`. A convolution's groups are its inner batch. Codes are moved, and counted, in pairs.
#pragma once
#include "padded_filters.cuh"
#include "shared.cuh"

namespace ingot::cuda {

// For 256 threads, each with every 16th row and column. The Epilogue has one lane.
template <int M, int N, class Element>
struct PlainSums {
  static constexpr int kThreads = 256;
  static constexpr int kLanes = 1;
  f32 sums[M / 16][N / 16] = {};

  // A chunk has one group of four f32, or two groups of 16-bit floats.
  static constexpr int kGroups = 4 / sizeof(Element);

  static float4 load_group(u32 tile, int row, int group) {
    const u32 chunk = tile + swizzled(row, group / kGroups);
    if constexpr (kGroups == 1) {
      return load_shared(chunk);
    } else {
      u32 low, high;
      asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];"
                   : "=r"(low), "=r"(high)
                   : "r"(chunk + group % 2 * 8)
                   : "memory");
      return {half_of_pair<Element>(low, 0), half_of_pair<Element>(low, 1), half_of_pair<Element>(high, 0),
              half_of_pair<Element>(high, 1)};
    }
  }

  void add(u32 left, u32 right) {
#pragma unroll 2
    for (int group = 0; group < 8 * kGroups; ++group) {
      float4 a[M / 16];
#pragma unroll
      for (int i = 0; i < M / 16; ++i) a[i] = load_group(left + i * 2048, threadIdx.x / 16, group);
#pragma unroll
      for (int j = 0; j < N / 16; ++j) {
        const float4 b = load_group(right + j * 2048, threadIdx.x % 16, group);
#pragma unroll
        for (int i = 0; i < M / 16; ++i) {
          sums[i][j] = fmaf(a[i].w, b.w, fmaf(a[i].z, b.z, fmaf(a[i].y, b.y, fmaf(a[i].x, b.x, sums[i][j]))));
        }
      }
    }
  }

  static constexpr int kRows = M / 16;
  static constexpr int kRuns = N / 16;
  static int row(int i) { return threadIdx.x / 16 + 16 * i; }
  static int column(int j) { return threadIdx.x % 16 + 16 * j; }
  // Of the sums as one array.
  static constexpr int kCount = kRows * kRuns;
  static int row_at(int n) { return row(n / kRuns); }
  static int filter_at(int n) { return column(n % kRuns); }
  Lanes<f32, 1> run(int i, int j) const { return {sums[i][j]}; }
};

#if __CUDA_ARCH__ >= 750
// For `Down` by `Across` warps. The Epilogue has two lanes. main_loop.cuh explains Quads.
template <int M, int N, int Down, int Across, class Element, bool Quads>
struct TensorSums {
  static constexpr int kThreads = 32 * Down * Across;
  static constexpr int kLanes = 2;
  static constexpr int kWarpM = M / Down;
  static constexpr int kWarpN = N / Across;
  SumOf<Element> sums[kWarpM / 16][kWarpN / 8][4] = {};

  static int first_row() { return threadIdx.x / 32 / Across * kWarpM; }
  static int first_column() { return threadIdx.x / 32 % Across * kWarpN; }

  static void load_fragment(u32 (&fragment)[4], u32 from) {
    load_matrices(fragment, from);
    if constexpr (is_same<Element, f32>) {
      // The tensor cores would truncate.
#pragma unroll
      for (u32& word : fragment) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(__uint_as_float(word)));
    }
  }

  void add(u32 left, u32 right) {
    const int lane = lane_index();
#pragma unroll
    for (int chunk = 0; chunk < 8; chunk += 2) {
      u32 a[kWarpM / 16][4];
#pragma unroll
      for (int i = 0; i < kWarpM / 16; ++i) {
        load_fragment(a[i], left + swizzled(lane % 16, chunk + lane / 16) + (first_row() + 16 * i) * 128);
      }
#pragma unroll
      for (int j = 0; j < kWarpN / 16; ++j) {
        u32 b[4];
        load_fragment(b, right + swizzled(lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2) +
                             (first_column() + 16 * j) * 128);
#pragma unroll
        for (int i = 0; i < kWarpM / 16; ++i) {
          warp_mma<Element>(sums[i][2 * j], a[i], b[0], b[1]);
          warp_mma<Element>(sums[i][2 * j + 1], a[i], b[2], b[3]);
        }
      }
    }
  }

  static constexpr int kRows = kWarpM / 8;
  static constexpr int kRuns = kWarpN / 8;
  static int row(int i) { return first_row() + 8 * i + lane_index() / 4; }
  static int column(int j) {
    const int lane = lane_index() % 4;
    return first_column() + (Quads ? j / 2 * 16 + 4 * lane + j % 2 * 2 : 8 * j + 2 * lane);
  }
  static constexpr int kCount = 2 * kRows * kRuns;
  static int row_at(int n) { return row(n / 4 / kRuns * 2 + n / 2 % 2); }
  static int filter_at(int n) { return first_column() + n / 4 % kRuns * 8 + lane_index() % 4 * 2 + n % 2; }
  Lanes<SumOf<Element>, 2> run(int i, int j) const {
    return {sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]};
  }
};
#endif

template <int M, int N, int Stages, class Sums, class Element, class Args, class Epilogue>
struct TiledGemm {
  static constexpr int kChunk = 16 / sizeof(Element);
  static constexpr int kDepth = 8 * kChunk;
  static constexpr int kRowsAtOnce = Sums::kThreads / 8;
  static constexpr int kStageBytes = (M + N) * 128;

  static int bytes_of(int elements_left) { return max(0, min(elements_left, kChunk)) * sizeof(Element); }

  // A thread copies one chunk of every kRowsAtOnce-th row.
  class Loader {
   public:
    Loader(const Args& args, int first_row, int first_column, int outer, int inner) : args_(args) {
      const Element* input = args.input + outer * args.input_outer + inner * args.input_inner;
#pragma unroll
      for (int i = 0; i < M / kRowsAtOnce; ++i) {
        // Rows beyond the end repeat the last one, and are not stored.
        rows_[i] = locate(input, min(first_row + int(threadIdx.x) / 8 + i * kRowsAtOnce, args.rows - 1));
      }
      const Element* weights = args.weights + outer * args.weight_outer + inner * args.weight_inner;
#pragma unroll
      for (int j = 0; j < N / kRowsAtOnce; ++j) {
        columns_[j] = weights + min(first_column + int(threadIdx.x) / 8 + j * kRowsAtOnce, args.columns - 1) *
                                    args.weight_pitch;
      }
      advance(threadIdx.x % 8 * kChunk);
    }

    void load_next(u32 stage) {
      const u32 to = stage + swizzled(threadIdx.x / 8, threadIdx.x % 8);
      const int weight_bytes = bytes_of(args_.depth - depth_);
#pragma unroll
      for (int j = 0; j < N / kRowsAtOnce; ++j) {
        copy_chunk(to + (M + j * kRowsAtOnce) * 128, columns_[j] + (weight_bytes > 0 ? depth_ : 0),
                   weight_bytes);
      }
#pragma unroll
      for (int i = 0; i < M / kRowsAtOnce; ++i) {
        i64 offset = depth_;
        int bytes = weight_bytes;
        if constexpr (Args::kConvolution) {
          const int x = tap_[0] * args_.dilation_x;
          const int y = tap_[1] * args_.dilation_y;
          const int z = tap_[2] * args_.dilation_z;
          const bool inside = u32(rows_[i].x + x) < args_.input_width &&
                              u32(rows_[i].y + y) < args_.input_height &&
                              u32(rows_[i].z + z) < args_.input_depth;
          offset = x * args_.pitch_x + y * args_.pitch_y + z * args_.pitch_z + channel_;
          bytes = inside && weight_bytes > 0 ? bytes_of(args_.channels - channel_) : 0;
        }
        copy_chunk(to + i * kRowsAtOnce * 128, bytes > 0 ? rows_[i].start + offset : args_.input, bytes);
      }
      advance(kDepth);
    }

   private:
    struct Row {
      const Element* start;
      int x = 0;
      int y = 0;
      int z = 0;
    };

    Row locate(const Element* input, u32 row) const {
      if constexpr (Args::kConvolution) {
        const u32 line = row / args_.output_width;
        const u32 plane = line / args_.output_height;
        const int x = row % args_.output_width * args_.stride_x - args_.pad_x;
        const int y = line % args_.output_height * args_.stride_y - args_.pad_y;
        const int z = plane % args_.output_depth * args_.stride_z - args_.pad_z;
        const i64 image = plane / args_.output_depth;
        return {input + image * args_.input_pitch + x * args_.pitch_x + y * args_.pitch_y + z * args_.pitch_z,
                x, y, z};
      } else {
        return {input + row * args_.input_pitch};
      }
    }

    void advance(int elements) {
      depth_ += elements;
      if constexpr (Args::kConvolution) {
        for (channel_ += elements; channel_ >= args_.tap_pitch; channel_ -= args_.tap_pitch) {
          if (++tap_[0] < args_.filter_width) continue;
          tap_[0] = 0;
          if (++tap_[1] < args_.filter_height) continue;
          tap_[1] = 0;
          ++tap_[2];
        }
      }
    }

    const Args& args_;
    Row rows_[M / kRowsAtOnce];
    const Element* columns_[N / kRowsAtOnce];
    int depth_ = 0;
    int channel_ = 0;
    int tap_[3] = {};
  };

  static void write(const Args& args, const Sums& sums, int first_row, int first_column, int batch) {
    const int row_base = Args::kConvolution ? 0 : batch * args.rows;
    const int column_base = Args::kConvolution ? batch * args.columns : 0;
    Packed<f32, Sums::kLanes> bias[Sums::kRuns];
#pragma unroll
    for (int j = 0; j < Sums::kRuns; ++j) {
      const int column = first_column + Sums::column(j);
      if constexpr (Args::kHasBias)
        bias[j] = load<Sums::kLanes>(args.bias + column_base + column, column < args.columns);
    }
#pragma unroll
    for (int i = 0; i < Sums::kRows; ++i) {
      const int row = first_row + Sums::row(i);
      const auto place = Epilogue::locate(args, row_base + row);
      const auto is_valid = [&](int j) {
        return row < args.rows && first_column + Sums::column(j) < args.columns;
      };
      const auto column_of = [&](int j) { return column_base + first_column + Sums::column(j); };
      typename Epilogue::Loaded loaded[Sums::kRuns];
#pragma unroll
      for (int j = 0; j < Sums::kRuns; ++j)
        loaded[j] = Epilogue::load(args, place, column_of(j), is_valid(j));
#pragma unroll
      for (int j = 0; j < Sums::kRuns; ++j) {
        auto run = sums.run(i, j);
        if constexpr (Args::kHasBias) {
#pragma unroll
          for (int lane = 0; lane < Sums::kLanes; ++lane) run[lane] += bias[j][lane];
        }
        Epilogue::store(args, place, column_of(j), is_valid(j), Epilogue::apply(args, loaded[j], run));
      }
    }
  }

  static void run(const Args& args) {
    const u32 across = (args.columns + N - 1) / N;
    const u32 down = (args.rows + M - 1) / M;
    const int first_column = blockIdx.x % across * N;
    const int first_row = blockIdx.x / across % down * M;
    const u32 batch = blockIdx.x / across / down;
    Loader loader(args, first_row, first_column, batch / args.inner_count, batch % args.inner_count);
    const int steps = (args.depth + kDepth - 1) / kDepth;
    wait_for_predecessors();
    launch_dependents();

    const auto request = [&](int step) {
      if (step < steps) loader.load_next(shared_base() + step % Stages * kStageBytes);
      commit_copies();
    };
#pragma unroll 1
    for (int step = 0; step < Stages - 1; ++step) request(step);
    Sums sums;
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      wait_for_copies<Stages - 2>();
      __syncthreads();
      request(step + Stages - 1);
      const u32 stage = shared_base() + step % Stages * kStageBytes;
      sums.add(stage, stage + M * 128);
    }
    if constexpr (Args::kPaddedFilters) {
      mend_sums(reinterpret_cast<f32(&)[Sums::kCount]>(sums.sums), [&](int n, f32 sum) {
        const int row = first_row + Sums::row_at(n);
        const int filter = first_column + Sums::filter_at(n);
        return row < args.rows && filter < args.columns
                   ? sum_of_true_taps(args, row, batch * args.columns + filter)
                   : sum;
      });
    }
    write(args, sums, first_row, first_column, batch);
  }
};

}  // namespace ingot::cuda
