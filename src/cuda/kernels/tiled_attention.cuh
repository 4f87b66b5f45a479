// Flash attention on mma.sync. A block takes 16 queries for each warp, through tiles of 64 keys. Queries,
// keys and values lie in shared memory as panels 64 wide, which are padded with zeros.
#pragma once
#include "attention_scores.cuh"
#include "shared.cuh"
#include "softmax.cuh"

namespace ingot::cuda {

template <int Panels, class Element, class Args, class Programs>
struct TiledAttention {
  static constexpr int kQueries = Args::kThreads / 2;
  static constexpr int kKeys = 64;
  static constexpr int kTileBytes = Panels * kKeys * 128;
  static constexpr int kDepthSteps = (Args::kDepth + 15) / 16;
  static constexpr int kValueSteps = (Args::kValueDepth + 15) / 16;
  using Rows = RowScores<Args, Programs>;
  using Softmax = RunningSoftmax<Args, Rows>;
  using Blocks = KeyBlocks<kKeys, Args>;

  static u32 keys_of(int turn) { return shared_base() + turn % 2 * 2 * kTileBytes; }
  static u32 values_of(int turn) { return keys_of(turn) + kTileBytes; }
  // The queries pass through the second stage, on their way to registers.
  static u32 query_space() { return keys_of(1); }

  template <int Rows>
  static u32 chunk_at(u32 tile, int row, int chunk) {
    return tile + chunk / 8 * Rows * 128 + swizzled(row, chunk % 8);
  }

  template <int Rows, int Depth>
  static void copy_rows(u32 tile, const Element* first, i64 pitch, int rows_left) {
    constexpr int kChunks = (Depth + 15) / 16 * 2;
#pragma unroll
    for (int start = 0; start < Rows * kChunks; start += Args::kThreads) {
      const int row = (start + threadIdx.x) / kChunks;
      const int chunk = (start + threadIdx.x) % kChunks;
      const int bytes = row < rows_left ? 2 * max(0, min(Depth - 8 * chunk, 8)) : 0;
      if (row < Rows)
        copy_chunk(chunk_at<Rows>(tile, row, chunk), bytes > 0 ? first + row * pitch + 8 * chunk : first,
                   bytes);
    }
  }

  static void score(f32 (&scores)[kKeys / 2], const u32 (&queries)[kDepthSteps][4], u32 keys) {
    const int lane = lane_index();
#pragma unroll
    for (int step = 0; step < kDepthSteps; ++step) {
#pragma unroll
      for (int j = 0; j < kKeys / 16; ++j) {
        u32 b[4];
        load_matrices(b, chunk_at<kKeys>(keys, 16 * j + lane / 16 * 8 + lane % 8, 2 * step + lane / 8 % 2));
        warp_mma<Element>(scores + 8 * j, queries[step], b[0], b[1]);
        warp_mma<Element>(scores + 8 * j + 4, queries[step], b[2], b[3]);
      }
    }
  }

  static void add_values(f32 (&sums)[8 * kValueSteps], const f32 (&weights)[kKeys / 2], u32 values) {
#pragma unroll
    for (int j = 0; j < kKeys / 16; ++j) {
      u32 a[4];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        a[i] = pack_pair<Element>(weights[8 * j + 2 * i], weights[8 * j + 2 * i + 1]);
#pragma unroll
      for (int step = 0; step < kValueSteps; ++step) {
        u32 b[4];
        load_matrices_transposed(
            b, chunk_at<kKeys>(values, 16 * j + lane_index() % 16, 2 * step + lane_index() / 16));
        warp_mma<Element>(sums + 8 * step, a, b[0], b[1]);
        warp_mma<Element>(sums + 8 * step + 4, a, b[2], b[3]);
      }
    }
  }

  static void write(const Args& args, Element* output, int query, const f32 (&sums)[8 * kValueSteps],
                    const Softmax& softmax) {
    const f32 inverse[] = {softmax.inverse_total(0), softmax.inverse_total(1)};
#pragma unroll
    for (int i = 0; i < 4 * kValueSteps; ++i) {
      const int row = query + i % 2 * 8;
      const int column = i / 2 * 8 + lane_index() % 4 * 2;
      const f32 pair[] = {Softmax::finish(sums[2 * i], inverse[i % 2]),
                          Softmax::finish(sums[2 * i + 1], inverse[i % 2])};
      Element* to = output + row * args.output_position + column;
      store<2>(to, pair, row < args.queries && column + 1 < Args::kValueDepth);
      if constexpr (Args::kValueDepth % 2 != 0)
        store<1>(to, pair, row < args.queries && column + 1 == Args::kValueDepth);
    }
  }

  static void run(const Args& args) {
    // The last queries come first: under a causal mask they have the most to do.
    const u32 down = (args.queries + kQueries - 1) / kQueries;
    const int first_query = (down - 1 - blockIdx.x % down) * kQueries;
    const int head = blockIdx.x / down % args.heads;
    const int batch = blockIdx.x / down / args.heads;
    const Element* keys = args.key + batch * args.key_batch + head / Args::kHeadsPerKeyHead * args.key_head;
    const Element* values =
        args.value + batch * args.value_batch + head / Args::kHeadsPerKeyHead * args.value_head;
    const auto request = [&](int turn, int key) {
      copy_rows<kKeys, Args::kDepth>(keys_of(turn), keys + key * args.key_position, args.key_position,
                                     args.keys - key);
      copy_rows<kKeys, Args::kValueDepth>(values_of(turn), values + key * args.value_position,
                                          args.value_position, args.keys - key);
      commit_copies();
    };
    launch_dependents();
    wait_for_predecessors();

    const Element* first =
        args.query + batch * args.query_batch + head * args.query_head + first_query * args.query_position;
    copy_rows<kQueries, Args::kDepth>(query_space(), first, args.query_position, args.queries - first_query);
    const int warp_row = threadIdx.x / 32 * 16;
    const int query = first_query + warp_row + lane_index() / 4;
    const Rows rows(args, batch, head, query);
    Blocks tile(Blocks::template request<kQueries>(args, batch, head, first_query));
    request(0, tile.first_key());
    wait_for_copies<0>();
    __syncthreads();
    u32 queries[kDepthSteps][4];
#pragma unroll
    for (int step = 0; step < kDepthSteps; ++step) {
      load_matrices(queries[step], chunk_at<kQueries>(query_space(), warp_row + lane_index() % 16,
                                                      2 * step + lane_index() / 16));
    }

    Softmax softmax;
    f32 sums[8 * kValueSteps] = {};
#pragma unroll 1
    for (int turn = 0; !tile.done(); ++turn) {
      const int first_key = tile.first_key();
      tile.next();
      wait_for_copies<0>();
      __syncthreads();
      if (!tile.done()) request(turn + 1, tile.first_key());

      f32 scores[kKeys / 2] = {};
      score(scores, queries, keys_of(turn));
      rows.finish(args, scores, first_key);
      softmax.add(scores, rows.may_be_vast());
#pragma unroll
      for (int i = 0; i < 8 * kValueSteps; ++i) sums[i] *= softmax.decay[i / 2 % 2];
      add_values(sums, scores, values_of(turn));
    }
    write(args, args.output + batch * args.output_batch + head * args.output_head, query, sums, softmax);
  }
};

}  // namespace ingot::cuda
