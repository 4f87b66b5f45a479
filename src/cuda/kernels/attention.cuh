// Flash attention on wgmma. A stage of the ring is 128 keys and their values, each as one or two panels 64
// wide. The maps are (depth, position, head, batch); TMA pads a depth of less with zeros.
#pragma once
#include "attention_mask.cuh"
#include "ring.cuh"
#include "softmax.cuh"
#include "wgmma.cuh"

namespace ingot::cuda {

template <HopperTile T, class Element, class Args>
struct Attention {
  static constexpr int kPanels = T.m / kKeysPerBlock;
  static constexpr int kPanelBytes = kKeysPerBlock * 128;
  static constexpr int kQueries = 64 * T.crew;

  using Scores = f32[kKeysPerBlock / 2];
  using Weights = u32[kKeysPerBlock / 4];
  using Sums = f32[kPanels][32];
  using Softmax = RunningSoftmax<Args>;

  struct Item {
    int query;
    int head;
    int batch;

    // The last queries come first: under a causal mask they have the most to do.
    Item(const Args& args, u32 index) {
      const u32 down = (args.queries + kQueries - 1) / kQueries;
      const u32 sequences = args.items / down;
      const bool by_query = Args::kMaskVariesByQuery && args.items <= 4 * gridDim.x;
      const u32 sequence = by_query ? index % sequences : index / down;
      query = (down - 1 - (by_query ? index / sequences : index % down)) * kQueries;
      head = sequence % args.heads;
      batch = sequence / args.heads;
    }
    Packed<u64, 2> summary(const Args& args) const {
      return KeyBlocks::request<kQueries>(args, batch, head, query);
    }
  };

  // Warpgroups issue in rotation, so that one's softmax meets another's products.
  static void take_turn(int warp) {
    if (T.crew > 1) asm volatile("bar.sync %0, 256;" ::"r"(1 + warp / 4) : "memory");
  }
  static void pass_turn(int warp) {
    if (T.crew > 1) asm volatile("bar.arrive %0, 256;" ::"r"(1 + (warp / 4 + 1) % T.crew) : "memory");
  }

  // A warp loads its own 16 queries one item ahead, and stores its results from the same slots.
  static u32 slot(int turn, int panel, int warp) {
    return epilogue_space() + ((turn % 2 * kPanels + panel) * T.warps() + warp) * kSlotBytes;
  }
  static u32 queries_arrived(int turn, int warp) { return spare_barrier(turn % 2 * T.warps() + warp); }

  static void fetch_queries(const Args& args, int turn, int index, int warp) {
    if (index >= args.items || !elect_one()) return;
    const Item item(args, index);
    tma_wait_read<0>();
    barrier_expect(queries_arrived(turn, warp), kPanels * kSlotBytes);
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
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
    const u64 v = descriptor(ring.right());
    pin(sums);
    mma_fence();
#pragma unroll
    for (int i = 0; i < kKeysPerBlock / 16; ++i) {
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
        mma_from_registers<Element>(sums[panel], weights + 4 * i, v + panel * (kPanelBytes / 16) + 128 * i);
      }
    }
    mma_commit();
  }

  static void weigh(const Args& args, const RowBias<Args>& bias, const KeyBlocks& block, Softmax& softmax,
                    Scores& scores) {
    pin(scores);
    if constexpr (Args::kMasked) {
      if (block.is_biased()) bias.add(args, scores, block.first_key());
    }
    softmax.add(scores, args.keys - block.first_key());
  }

  static void pack(Weights& weights, const Scores& scores) {
#pragma unroll
    for (int j = 0; j < kKeysPerBlock / 4; ++j)
      weights[j] = pack_pair<Element>(scores[2 * j], scores[2 * j + 1]);
  }

  static void write(const Args& args, const Item& item, int turn, int warp, const Sums& sums,
                    const f32 (&inverse)[2]) {
#pragma unroll
    for (int square = 0; square < (Args::kValueDepth + 15) / 16; ++square) {
      u32 pairs[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const f32* pair = sums[square / 4] + square % 4 * 8 + 2 * i;
        pairs[i] = pack_pair<Element>(Softmax::finish(pair[0], inverse[i % 2]),
                                      Softmax::finish(pair[1], inverse[i % 2]));
      }
      store_matrices(block_in_slot(slot(turn, square / 4, warp), square % 4), pairs);
    }
    fence_for_tma();
    __syncwarp();
    if (!elect_one()) return;
#pragma unroll
    for (int panel = 0; 64 * panel < Args::kValueDepth; ++panel) {
      tma_store(args.output_map, slot(turn, panel, warp), 64 * panel, item.query + 16 * warp, item.head,
                item.batch);
    }
  }

  static void consumer(const Args& args, int warp) {
    if (warp / 4 == T.crew - 1) pass_turn(warp);
    Ring<T> ring{args.stages};
    fetch_queries(args, 0, blockIdx.x, warp);
    for (u32 index = blockIdx.x, turn = 0; index < args.items; index += gridDim.x, ++turn) {
      const Item item(args, index);
      const RowBias<Args> bias(args, item.batch, item.head, item.query + 16 * warp + lane_index() / 4);
      const auto summary = item.summary(args);
      Scores scores;
      Weights weights;
      Sums sums = {};
      Softmax softmax;
      barrier_wait(queries_arrived(turn, warp), turn / 2 & 1);
      take_turn(warp);
      issue_scores(scores, turn, warp, ring);
      pass_turn(warp);
      fetch_queries(args, turn + 1, index + gridDim.x, warp);
      KeyBlocks block(args, summary);
      mma_wait<0>();
      weigh(args, bias, block, softmax, scores);
      pack(weights, scores);
#pragma unroll 1
      for (block.next<Args::kMasked>(); !block.done(); block.next<Args::kMasked>()) {
        // One block's softmax runs while the tensor cores multiply the block before by its values.
        const Ring<T> previous = ring;
        ring.next();
        take_turn(warp);
        issue_scores(scores, turn, warp, ring);
        issue_values(sums, weights, previous);
        pass_turn(warp);
        mma_wait<1>();
        weigh(args, bias, block, softmax, scores);
        // This passes at once, but its branch stops ptxas from hoisting the next wait above the softmax.
        pin(scores);
        ring.await_full();
        mma_wait<0>();
        pin(sums);
        previous.release();
#pragma unroll
        for (int j = 0; j < 32 * kPanels; ++j) sums[j / 32][j % 32] *= softmax.decay[j / 2 % 2];
        pack(weights, scores);
      }
      issue_values(sums, weights, ring);
      const f32 inverse[] = {softmax.inverse_total(0), softmax.inverse_total(1)};
      mma_wait<0>();
      pin(sums);
      ring.release();
      ring.next();
      write(args, item, turn, warp, sums, inverse);
    }
    tma_wait_read<0>();
  }

  static void producer(const Args& args) {
    Ring<T> ring{args.stages};
    for (int index = blockIdx.x; index < args.items; index += gridDim.x) {
      const Item item(args, index);
      const int head = item.head / Args::kHeadsPerKeyHead;
      // A single block of keys is always visited, so its load need not wait for the summary.
      const auto summary = args.keys > kKeysPerBlock ? item.summary(args) : Packed<u64, 2>();
      for (KeyBlocks block(args, summary); !block.done(); block.next<Args::kMasked>(), ring.next()) {
        ring.await_empty();
        if (!elect_one()) continue;
        barrier_expect(ring.full(), T.stage_bytes());
#pragma unroll
        for (int panel = 0; panel < kPanels; ++panel) {
          tma_load(ring.left() + panel * kPanelBytes, args.key_map, ring.full(), 64 * panel,
                   block.first_key(), head, item.batch);
          tma_load(ring.right() + panel * kPanelBytes, args.value_map, ring.full(), 64 * panel,
                   block.first_key(), head, item.batch);
        }
      }
    }
  }

  static void run(const Args& args) {
    const int warp = warp_index();
    if (warp == T.warps()) {
      prefetch_map(args.query_map);
      prefetch_map(args.key_map);
      prefetch_map(args.value_map);
      prefetch_map(args.output_map);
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
