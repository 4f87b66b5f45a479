// Flash attention on wgmma. The maps are (depth, position, head, batch). Keys and values have stages of their
// own in the ring, in the order of their use, so that a block of keys makes room as soon as its scores exist.
#pragma once
#include "attention_results.cuh"
#include "attention_scores.cuh"
#include "attention_tile.h"
#include "ring.cuh"
#include "softmax.cuh"
#include "wgmma.cuh"

namespace ingot::cuda {

template <AttentionTile A, class Element, class Args, class Programs>
struct Attention {
  static constexpr HopperTile T = A.ring();
  static constexpr int kPanelBytes = A.keys * 128;
  static constexpr int kQueries = 64 * A.crew;
  static constexpr int kValueParts = (Args::kValueDepth + A.value_width - 1) / A.value_width;
  using Scores = f32[A.keys / 2];
  using Weights = u32[A.keys / 4];
  using Sums = f32[A.value_width / 2];
  using Rows = RowScores<Args, Programs>;
  using Softmax = RunningSoftmax<Args, Rows>;
  using Blocks = KeyBlocks<A.keys, Args>;

  // Under a causal mask, items differ in length. If `in_pairs`, a block takes a long one and then a short
  // one. Otherwise they grow shorter, and every other round deals them backwards.
  static u32 item_in_round(const Args& args, u32 round) {
    if (Args::kMaskVariesByQuery && args.in_pairs)
      return 2 * (round / 2 * gridDim.x + blockIdx.x) + round % 2;
    const bool is_backwards = Args::kMaskVariesByQuery && round % 2 != 0;
    return round * gridDim.x + (is_backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
  }

  struct Item {
    int query;
    int head;
    int batch;
    int first_value;

    // A section is as many sequences as fit in L2. Within it the last queries come first: under a causal mask
    // they have the most to do.
    Item(const Args& args, u32 index) : first_value(index % kValueParts * A.value_width) {
      index /= kValueParts;
      const u32 down = (args.queries + kQueries - 1) / kQueries;
      u32 sequence = index / down;
      u32 from_last = index % down;
      if (Args::kMaskVariesByQuery && args.in_pairs) {
        from_last = from_last % 2 == 0 ? from_last / 2 : down - 1 - from_last / 2;
      } else if (Args::kMaskVariesByQuery) {
        const u32 first = sequence / args.section * args.section;
        const u32 count = min(u32(args.section), args.sequences - first);
        sequence = first + (index - first * down) % count;
        from_last = (index - first * down) / count;
      }
      query = (down - 1 - from_last) * kQueries;
      head = sequence % args.heads;
      batch = sequence / args.heads;
    }

    VisibleKeys request_keys(const Args& args) const {
      return Blocks::template request<kQueries>(args, batch, head, query);
    }
  };

  // Warpgroups issue in rotation, so that one's softmax meets another's products.
  static void take_turn(int warp) {
    if (T.crew > 1) asm volatile("bar.sync %0, 256;" ::"r"(1 + warp / 4) : "memory");
  }
  static void pass_turn(int warp) {
    if (T.crew > 1) asm volatile("bar.arrive %0, 256;" ::"r"(1 + (warp / 4 + 1) % T.crew) : "memory");
  }

  // A warp loads its own 16 queries, and stores its results from the same slots.
  static u32 slot(int turn, int panel, int warp) {
    return epilogue_space() +
           ((turn % A.query_buffers() * A.panels() + panel) * T.warps() + warp) * kSlotBytes;
  }
  static u32 queries_arrived(int turn, int warp) { return spare_barrier(turn % 2 * T.warps() + warp); }

  static void fetch_queries(const Args& args, int turn, int warp) {
    if (item_in_round(args, turn) >= args.items || !elect_one()) return;
    const Item item(args, item_in_round(args, turn));
    tma_wait_read<0>();
    barrier_expect(queries_arrived(turn, warp), A.key_panels() * kSlotBytes);
#pragma unroll
    for (int panel = 0; panel < A.key_panels(); ++panel) {
      tma_load(slot(turn, panel, warp), args.query_map, queries_arrived(turn, warp), 64 * panel,
               item.query + 16 * warp, item.head, item.batch);
    }
  }

  static void issue_scores(Scores& scores, int turn, int warp, const Ring<T>& ring) {
    const u64 q = descriptor(slot(turn, 0, warp / 4 * 4));
    const u64 k = descriptor(ring.left());
    ring.await_full();
    mma_fence();
    mma<Element, false>(scores, q, k);
#pragma unroll
    for (int i = 1; i < (Args::kDepth + 15) / 16; ++i) {
      mma<Element>(scores, q + i / 4 * (T.warps() * kSlotBytes / 16) + i % 4 * 2,
                   k + i / 4 * (kPanelBytes / 16) + i % 4 * 2);
    }
    mma_commit();
  }

  // The layout of the scores is, once packed, that of wgmma's first operand.
  static void issue_values(Sums& sums, const Weights& weights, const Ring<T>& ring) {
    const u64 v = descriptor_of_panels<kPanelBytes>(ring.left());
    ring.await_full();
    pin(sums);
    mma_fence();
#pragma unroll
    for (int i = 0; i < A.keys / 16; ++i) mma_from_registers<Element>(sums, weights + 4 * i, v + 128 * i);
    mma_commit();
  }

  template <bool MayHaveHoles>
  static void weigh(const Args& args, const Rows& rows, const Blocks& block, Softmax& softmax,
                    Scores& scores) {
    pin(scores);
    const bool has_holes = MayHaveHoles && rows.has_holes();
    rows.finish(args, scores, block.first_key(), has_holes);
    softmax.add(scores, Rows::may_be_vast(has_holes));
  }

  static void pack(Weights& weights, const Scores& scores) {
#pragma unroll
    for (int j = 0; j < A.keys / 4; ++j) weights[j] = pack_pair<Element>(scores[2 * j], scores[2 * j + 1]);
  }

  static void write(const Args& args, const Item& item, int turn, int warp, const Sums& sums,
                    const f32 (&inverse)[2]) {
#pragma unroll
    for (int square = 0; square < A.value_width / 16; ++square) {
      u32 pairs[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const f32* pair = sums + square * 8 + 2 * i;
        pairs[i] = pack_pair<Element>(Softmax::finish(pair[0], inverse[i % 2]),
                                      Softmax::finish(pair[1], inverse[i % 2]));
      }
      store_matrices(block_in_slot(slot(turn, square / 4, warp), square % 4), pairs);
    }
    fence_for_tma();
    __syncwarp();
    if (!elect_one()) return;
#pragma unroll
    for (int panel = 0; panel < A.value_panels(); ++panel) {
      tma_store(args.output_map, slot(turn, panel, warp), item.first_value + 64 * panel,
                item.query + 16 * warp, item.head, item.batch);
    }
  }

  // Bytes go straight from registers, a sector of each row at a time.
  template <class Code>
  static void write_codes(const Args& args, const Item& item, Code* row, int query, const f32* sums,
                          f32 inverse) {
#pragma unroll
    for (int start = 0; start < A.value_width; start += 32) {
      const int column = item.first_value + start;
      f32 run[8] = {};
#pragma unroll
      for (int j = 0; j < 4 && start + 8 * j < A.value_width; ++j) {
#pragma unroll
        for (int l = 0; l < 2; ++l) run[2 * j + l] = Softmax::finish(sums[start / 2 + 4 * j + l], inverse);
        scale_results<2>(args, item.head, column + 8 * j + lane_index() % 4 * 2, run + 2 * j);
      }
      const auto codes = Packed<Code, 8>::of(run);
      const Lanes<u32, 2> own = gather_bytes_in_quad(codes.word[0], codes.word[1]);
      const int within = lane_index() % 4 * 8;
      store<2>(reinterpret_cast<u32*>(row + column + within), own.lane,
               query < args.queries && start + within < A.value_width && column + within < Args::kValueDepth);
    }
  }

  // Takes the items from `turn` on, and returns the turn of the first that it cannot take.
  template <bool MayHaveHoles>
  static u32 take_items(const Args& args, int warp, u32 turn, Ring<T>& ring) {
    for (; item_in_round(args, turn) < args.items; ++turn) {
      const Item item(args, item_in_round(args, turn));
      const Rows rows(args, item.batch, item.head, item.query + 16 * warp + lane_index() / 4);
      const VisibleKeys seen = item.request_keys(args);
      if (Programs::kHasMask && !MayHaveHoles && !Blocks::are_plain(seen)) break;
      Scores scores;
      Weights weights;
      Sums sums = {};
      Softmax softmax;
      if constexpr (Args::kQuantizes) {
        const int column = item.first_value + lane_index() * 8 % A.value_width;
        if (warp == 0) fetch_into_l1(args.factors + item.head * Args::kValueDepth + column);
      }

      barrier_wait(queries_arrived(turn, warp), turn / 2 & 1);
      take_turn(warp);
      issue_scores(scores, turn, warp, ring);
      pass_turn(warp);
      if constexpr (A.query_buffers() > 1) fetch_queries(args, turn + 1, warp);
      Blocks block(seen);
      mma_wait<0>();
      ring.release();
      ring.next();
      weigh<MayHaveHoles>(args, rows, block, softmax, scores);
      pack(weights, scores);

#pragma unroll 1
      for (block.next(); !block.done(); block.next()) {
        // One block's softmax runs while the tensor cores multiply the block before by its values.
        const Ring<T> keys = ring;
        ring.next();
        take_turn(warp);
        issue_scores(scores, turn, warp, keys);
        issue_values(sums, weights, ring);
        pass_turn(warp);
        mma_wait<1>();
        keys.release();
        weigh<MayHaveHoles>(args, rows, block, softmax, scores);

        // This passes at once, but its branch stops ptxas from hoisting the next wait above the softmax.
        pin(scores);
        ring.await_full();
        mma_wait<0>();
        pin(sums);
        ring.release();
        ring.next();
#pragma unroll
        for (int j = 0; j < A.value_width / 2; ++j) sums[j] *= softmax.decay[j / 2 % 2];
        pack(weights, scores);
      }

      issue_values(sums, weights, ring);
      const f32 inverse[] = {softmax.inverse_total(0), softmax.inverse_total(1)};
      mma_wait<0>();
      pin(sums);
      ring.release();
      ring.next();
      if constexpr (!Args::kQuantizes) {
        write(args, item, turn, warp, sums, inverse);
      } else {
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const int query = item.query + 16 * warp + 8 * half + lane_index() / 4;
          write_codes(args, item, row_of_results(args, item.batch, item.head, query), query, sums + 2 * half,
                      inverse[half]);
        }
      }
      if constexpr (A.query_buffers() == 1) fetch_queries(args, turn + 1, warp);
    }
    return turn;
  }

  // A mask's code spills registers, even where it does not run. So it has a loop of its own, which begins at
  // the first item that needs it.
  static void consumer(const Args& args, int warp) {
    if (warp / 4 == T.crew - 1) pass_turn(warp);
    Ring<T> ring{args.stages};
    fetch_queries(args, 0, warp);
    const u32 turn = take_items<false>(args, warp, 0, ring);
    if constexpr (Programs::kHasMask) take_items<true>(args, warp, turn, ring);
    tma_wait_read<0>();
  }

  static void load_stage(Ring<T>& ring, const TensorMap& map, int panels, int first_column, int first_key,
                         const Item& item) {
    ring.await_empty();
    if (elect_one()) {
      barrier_expect(ring.full(), panels * kPanelBytes);
#pragma unroll
      for (int panel = 0; panel < panels; ++panel) {
        tma_load(ring.left() + panel * kPanelBytes, map, ring.full(), first_column + 64 * panel, first_key,
                 item.head / Args::kHeadsPerKeyHead, item.batch);
      }
    }
    ring.next();
  }

  static void producer(const Args& args) {
    Ring<T> ring{args.stages};
    for (u32 turn = 0; item_in_round(args, turn) < args.items; ++turn) {
      const Item item(args, item_in_round(args, turn));
      // A single block of keys is always visited, so its load need not wait to know what is visible.
      Blocks block(args.keys > A.keys ? item.request_keys(args) : VisibleKeys{0, 1});
      load_stage(ring, args.key_map, A.key_panels(), 0, block.first_key(), item);
      while (!block.done()) {
        const int first_key = block.first_key();
        block.next();
        if (!block.done()) load_stage(ring, args.key_map, A.key_panels(), 0, block.first_key(), item);
        load_stage(ring, args.value_map, A.value_panels(), item.first_value, first_key, item);
      }
    }
  }

  static void run(const Args& args) {
    const int warp = warp_index();
    if (warp == T.warps()) {
      prefetch_map(args.query_map);
      prefetch_map(args.key_map);
      prefetch_map(args.value_map);
      if constexpr (!Args::kQuantizes) prefetch_map(args.output_map);
      Ring<T>{args.stages}.init();
    }
    if (threadIdx.x < 2 * T.warps()) barrier_init(spare_barrier(threadIdx.x), 1);
    publish_barriers<1>();
    launch_dependents();
    wait_for_predecessors();
    if (warp >= T.warps()) {
      become_producer<T>();
      if (warp == T.warps()) producer(args);
    } else {
      become_consumer<T>();
      consumer(args, warp);
    }
  }
};

}  // namespace ingot::cuda
