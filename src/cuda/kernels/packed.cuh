// Products with weights of 4 or 8 bits. Each column's codes lie together, in chunks of 16 that share a scale.
//
// Args has `codes`, `scales`, and `zeros` or else kZero; `columns`; and, of one column, `chunks` and
// `blocks`, with `block_chunks` in each.
#pragma once
#include "storage.cuh"

namespace ingot::cuda {

template <int Bits>
struct Chunk {
  // As the top bits of a mantissa, a code becomes kOffset + code without a conversion.
  static constexpr f32 kOffset = 1 << Bits;
  Packed<u32, Bits / 2> codes;
  f32 scale;
  f32 zero;

  template <class Args>
  static Chunk of(const Args& args, int column, u32 chunk, bool valid) {
    const i64 block = i64(column) * args.blocks + chunk / args.block_chunks;
    const u32* words =
        reinterpret_cast<const u32*>(args.codes) + (i64(column) * args.chunks + chunk) * (Bits / 2);
    Chunk loaded{load<Bits / 2>(words, valid), load<1>(args.scales + block, valid)[0]};
    if constexpr (Args::kHasZeros) {
      loaded.zero = load<1>(args.zeros + block, valid)[0];
    } else {
      loaded.zero = Args::kZero;
    }
    return loaded;
  }

  f32 offset_code(int i) const {
    constexpr int kPlace = 23 - Bits;
    const u32 word = codes.word[i * Bits / 32];
    const int shift = i * Bits % 32;
    const u32 moved = shift < kPlace ? word << (kPlace - shift) : word >> (shift - kPlace);
    return __uint_as_float((moved & ((1 << Bits) - 1) << kPlace) | __float_as_uint(kOffset));
  }
};

// For a few rows in f32, or on a GPU that few_rows.cuh does not serve. A warp takes Rows x Columns sums, and
// its lanes take the chunks in turn. The Epilogue has one lane.
template <int Bits, int Rows, int Columns, class Args, class Epilogue>
struct PackedProduct {
  using Chunks = Lanes<Chunk<Bits>, Columns>;

  static Chunks load_chunks(const Args& args, int first_column, int chunk) {
    Chunks chunks;
#pragma unroll
    for (int j = 0; j < Columns; ++j)
      chunks[j] = Chunk<Bits>::of(args, first_column + j, chunk,
                                  chunk < args.chunks && first_column + j < args.columns);
    return chunks;
  }

  static void add_chunks(f32 (&sums)[Rows][Columns], const Chunks& chunks, const Args& args, int first_row,
                         int chunk) {
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      const auto x =
          load<16>(args.input + (first_row + i) * args.input_pitch + 16 * chunk, first_row + i < args.rows);
      f32 total = 0;
#pragma unroll
      for (int k = 0; k < 16; ++k) total += x[k];
#pragma unroll
      for (int j = 0; j < Columns; ++j) {
        f32 sum = -(chunks[j].zero + Chunk<Bits>::kOffset) * total;
#pragma unroll
        for (int k = 0; k < 16; ++k) sum += x[k] * chunks[j].offset_code(k);
        sums[i][j] += sum * chunks[j].scale;
      }
    }
  }

  static void run(const Args& args) {
    launch_dependents();
    const u32 down = (args.rows + Rows - 1) / Rows;
    const int first_row = blockIdx.x % down * Rows;
    const int first_column = (blockIdx.x / down * Args::kThreads + threadIdx.x) / 32 * Columns;
    Chunks next = load_chunks(args, first_column, lane_index());
    wait_for_predecessors();
    f32 sums[Rows][Columns] = {};
    for (int chunk = lane_index(); chunk < args.chunks; chunk += 32) {
      const Chunks chunks = next;
      next = load_chunks(args, first_column, chunk + 32);
      add_chunks(sums, chunks, args, first_row, chunk);
    }

    f32 mine = 0;
#pragma unroll
    for (int at = 0; at < Rows * Columns; ++at) {
      f32 sum = sums[at / Columns][at % Columns];
#pragma unroll
      for (int step = 1; step < 32; step *= 2) sum += __shfl_xor_sync(~0u, sum, step);
      if (at == lane_index()) mine = sum;
    }
    const int row = first_row + lane_index() / Columns;
    const int column = first_column + lane_index() % Columns;
    if (lane_index() >= Rows * Columns || row >= args.rows || column >= args.columns) return;
    if constexpr (Args::kHasBias) mine += args.bias[column];
    const auto place = Epilogue::locate(args, row);
    Epilogue::store(args, place, column, true,
                    Epilogue::apply(args, Epilogue::load(args, place, column, true), {mine}));
  }
};

// For many rows: the weights as floats, in `unpacked`, for the usual kernels.
template <int Bits, class Args>
inline void unpack_weights(const Args& args) {
  launch_dependents();
  const u32 index = blockIdx.x * Args::kThreads + threadIdx.x;
  const bool valid = index / args.chunks < args.columns;
  const auto chunk = Chunk<Bits>::of(args, index / args.chunks, index % args.chunks, valid);
  f32 weights[16];
#pragma unroll
  for (int k = 0; k < 16; ++k) weights[k] = (chunk.offset_code(k) - chunk.kOffset - chunk.zero) * chunk.scale;
  wait_for_predecessors();
  store<16>(args.unpacked + 16 * i64(index), weights, valid);
}

}  // namespace ingot::cuda
