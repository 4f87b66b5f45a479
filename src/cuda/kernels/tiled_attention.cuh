// Flash attention on mma.sync. A block takes kStrips of 16 queries for each warp, through tiles of kKeys
// keys. Products are those of attention_products.cuh. Depths are padded with zeros.
#pragma once
#include "attention_products.cuh"
#include "attention_results.cuh"
#include "attention_scores.cuh"
#include "softmax.cuh"

namespace ingot::cuda {

template <int Panels, class Element, class Products, class Args, class Programs>
struct TiledAttention {
  static constexpr int kStrips = Args::kStrips;  // One or two.
  static constexpr int kQueries = Args::kThreads / 2 * kStrips;
  static constexpr int kKeys = Args::kKeys;
  static constexpr int kChunk = 16 / sizeof(Element);
  static constexpr int kTileBytes = Panels * kKeys * 128;
  static constexpr int kDepthSteps = (Args::kDepth + 2 * kChunk - 1) / (2 * kChunk);
  using Rows = RowScores<Args, Programs>;
  using Softmax = RunningSoftmax<Args, Rows>;
  using Blocks = KeyBlocks<kKeys, Args>;

  static u32 keys_of(int turn) { return shared_base() + turn % 2 * 2 * kTileBytes; }
  static u32 values_of(int turn) { return keys_of(turn) + kTileBytes; }
  // The queries pass through the second stage, on their way to registers.
  static u32 query_space() { return keys_of(1); }

  template <int Rows, int Depth>
  static void copy_rows(u32 tile, const Element* first, i64 pitch, int rows_left) {
    constexpr int kChunks = (Depth + 2 * kChunk - 1) / (2 * kChunk) * 2;
#pragma unroll
    for (int start = 0; start < Rows * kChunks; start += Args::kThreads) {
      const int row = (start + threadIdx.x) / kChunks;
      const int chunk = (start + threadIdx.x) % kChunks;
      const int bytes = row < rows_left ? sizeof(Element) * max(0, min(Depth - kChunk * chunk, kChunk)) : 0;
      if (row >= Rows) continue;
      const u32 to = chunk_in_panels<Rows>(tile, row, chunk);
      const Element* from = first + row * pitch + kChunk * chunk;
      Depth % kChunk == 0 ? copy_whole_chunk(to, from, bytes > 0) : copy_chunk(to, from, bytes);
    }
  }

  static void write(const Args& args, int batch, int head, int query, const f32 (&sums)[Products::kSums],
                    const Softmax& softmax) {
    constexpr int kLanes = Products::kLanes;
    const f32 inverse[] = {softmax.inverse_total(0), softmax.inverse_total(1)};
#pragma unroll
    for (int i = 0; i < Products::kSums / kLanes; ++i) {
      const int row = query + i % 2 * 8;
      const int column = Products::run_column(i / 2);
      f32 run[kLanes];
#pragma unroll
      for (int l = 0; l < kLanes; ++l)
        run[l] = Softmax::finish(sums[Products::sum_at(i % 2, i / 2, l)], inverse[i % 2]);
      scale_results<kLanes>(args, head, column, run);
      auto* to = row_of_results(args, batch, head, row) + column;
      constexpr int kRest = Args::kValueDepth % kLanes;
      store<kLanes>(to, run, row < args.queries && column < Args::kValueDepth - kRest);
#pragma unroll
      for (int l = 0; l < kRest; ++l)
        store<1>(to + l, run + l, row < args.queries && column == Args::kValueDepth - kRest);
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
    const int warp_row = threadIdx.x / 32 * 16 * kStrips;
    const int query = first_query + warp_row + lane_index() / 4;
    const Rows rows[] = {{args, batch, head, query}, {args, batch, head, query + 16 * (kStrips - 1)}};
    Blocks tile(Blocks::template request<kQueries>(args, batch, head, first_query));
    request(0, tile.first_key());
    wait_for_copies<0>();
    __syncthreads();
    u32 queries[kStrips][kDepthSteps][4];
#pragma unroll
    for (int i = 0; i < kStrips * kDepthSteps; ++i) {
      const int row = warp_row + i % kStrips * 16 + lane_index() % 16;
      load_matrices(queries[i % kStrips][i / kStrips],
                    chunk_in_panels<kQueries>(query_space(), row, i / kStrips * 2 + lane_index() / 16));
    }

    Softmax softmax[kStrips];
    f32 sums[kStrips][Products::kSums] = {};
#pragma unroll 1
    for (int turn = 0; !tile.done(); ++turn) {
      const int first_key = tile.first_key();
      tile.next();
      wait_for_copies<0>();
      __syncthreads();
      if (!tile.done()) request(turn + 1, tile.first_key());

      f32 scores[kStrips][kKeys / 2] = {};
      Products::score(scores, queries, keys_of(turn));

#pragma unroll
      for (int s = 0; s < kStrips; ++s) {
        const bool has_holes = rows[s].has_holes();
        rows[s].finish(args, scores[s], first_key, has_holes);
        softmax[s].add(scores[s], Rows::may_be_vast(has_holes));
#pragma unroll
        for (int i = 0; i < Products::kSums; ++i) sums[s][i] *= softmax[s].decay[i / 2 % 2];
      }
      Products::add_values(sums, scores, values_of(turn));
    }
#pragma unroll
    for (int s = 0; s < kStrips; ++s) write(args, batch, head, query + 16 * s, sums[s], softmax[s]);
  }
};

}  // namespace ingot::cuda
