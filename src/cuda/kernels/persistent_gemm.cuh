// Matrix products and convolutions for throughput: each block walks many tiles, as RowWalk or PatchWalk deals
// them, and stores them through TMA. The Epilogue has two lanes, or four of bytes. Args also has output_map,
// staged_map if the Epilogue has a staged operand, and `backwards`, which starts a kernel on what the one
// before left in L2.
#pragma once
#include "main_loop.cuh"
#include "tile_writer.cuh"

namespace ingot::cuda {

template <HopperTile T, class Walk, class Args, class Epilogue>
struct PersistentGemm {
  using Writer = TileWriter<T, typename Walk::Place, Args, Epilogue>;

  static void consumer(const Args& args, int warp) {
    const int team = warp / 4 / T.crew;
    const int first_strip = warp / 4 % T.crew * Writer::kStrips;
    Ring<T> ring{args.stages};
    Writer writer(args, warp);
    u32 turn = team == 0;
    if constexpr (T.teams > 1) ring.skip(team * args.steps);
    Walk::for_tiles(args, team, T.teams, [&](int tile_strip, int column) {
      typename Walk::Sum sums[Writer::kStrips][T.n / 2];
      start_from_bias(sums, args, column);
      if (writer.is_fresh()) {
        wait_for_predecessors();
        launch_dependents();
        Walk::await_weights();
      }
      writer.begin(column,
                   [&](int strip) { return Walk::place(args, tile_strip + first_strip + strip, warp); });
      if constexpr (T.teams > 1) {
        // Teams must take turns: a parity cannot tell a later lap of the ring from an earlier one.
        barrier_wait(spare_barrier(team), turn);
        turn ^= 1;
      }
      const auto pass_turn = [&] {
        if (T.teams > 1 && lane_index() == 0) barrier_arrive(spare_barrier((team + 1) % T.teams));
      };
      consume(
          sums, ring, args.steps, [&](int step) { Walk::multiply(sums, ring, first_strip, step); },
          pass_turn);
      if constexpr (T.teams > 1) ring.skip((T.teams - 1) * args.steps);
      mend_strips(sums, args, column, [&](int strip, int i) {
        return Walk::place(args, tile_strip + first_strip + strip, warp).row(args, i);
      });
      writer.finish(sums);
    });
    tma_wait_read<0>();  // Shared memory must outlive the stores that read it.
  }

  static void run(const Args& args) {
    const int warp = warp_index();
    if (warp == T.warps()) {
      prefetch_map(args.input_map);
      prefetch_map(args.weight_map);
      prefetch_map(args.output_map);
      Ring<T>{args.stages}.init();
    }
    // One for each team's turn, one for each slot, and one for the Walk.
    if (threadIdx.x <= T.teams + T.warps() * T.slots)
      barrier_init(spare_barrier(threadIdx.x), threadIdx.x < T.teams ? 4 * T.crew : 1);
    publish_barriers<T.share>();
    if (warp >= T.warps()) {
      become_producer<T>();
      if (warp == T.warps() && elect_one()) Walk::producer(args);
    } else {
      become_consumer<T>();
      consumer(args, warp);
    }
  }
};

}  // namespace ingot::cuda
