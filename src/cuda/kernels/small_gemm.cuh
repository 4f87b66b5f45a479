// Matrix products and convolutions for latency: one tile a block, its depth divided over a cluster, and
// stores from registers, to any layout.
#pragma once
#include "fused_rows.cuh"
#include "main_loop.cuh"

namespace ingot::cuda {

// A thread's share of one row of a 16x16 square of sums. The Epilogue has four lanes, or two if it pairs
// columns. main_loop.cuh explains kQuads.
template <class Args, class Epilogue>
struct QuadRuns {
  // Where the thread's run begins in the result, for a square that begins at that column of the sums.
  static int column(int square) {
    const int lane = lane_index() % 4;
    if constexpr (Epilogue::kPairsColumns) return square / 2 + 2 * lane;
    return square + (Args::kQuads ? 4 * lane : lane % 2 * 8 + (lane & 2) * 2);
  }

  static int sum_column(int column) { return Epilogue::kPairsColumns ? 2 * column : column; }

  // `sums` are its two of the square's left half. Those of the right half come four later.
  template <class Sum>
  static auto apply(const Args& args, typename Epilogue::Loaded& loaded, const Sum* sums) {
    if constexpr (Epilogue::kPairsColumns) {
      loaded.partners = {sums[4], sums[5]};
      return Epilogue::apply(args, loaded, {sums[0], sums[1]});
    } else {
      return Epilogue::apply(args, loaded, trade(sums, sums + 4));
    }
  }

 private:
  // Neighbouring lanes trade a pair of columns, so that a quad's accesses fill a whole 32-byte sector.
  template <class Sum>
  static Lanes<Sum, 4> trade(const Sum* left, const Sum* right) {
    if constexpr (Args::kQuads) return {left[0], left[1], right[0], right[1]};
    const bool odd = lane_index() % 2;
    Lanes<Sum, 4> run;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const Sum got = __shfl_xor_sync(~0u, odd ? left[i] : right[i], 1);
      run[i] = odd ? got : left[i];
      run[2 + i] = odd ? right[i] : got;
    }
    return run;
  }
};

template <HopperTile T, class Element, class Args, class Epilogue>
struct SmallGemm {
  using Sum = SumOf<Element>;
  using Quads = QuadRuns<Args, Epilogue>;
  static constexpr int kWarps = T.warps();
  // The tile's 16x16 squares are dealt round the cluster, and then round each block's warps. A thread has
  // two runs of four columns in each square: one in its upper 8 rows, and one in its lower.
  static constexpr int kRuns = 2 * ((T.squares() + T.split * kWarps - 1) / (T.split * kWarps));
  static constexpr bool kLoadsEarly = kRuns <= 8;

  struct Run {
    typename Epilogue::Row row;
    int column;
    bool valid;
  };

  static int rank() { return blockIdx.x % T.split; }

  // Each matrix of a batch begins a new tile.
  static int first_row_of(const Args& args, u32 tile_down) {
    if constexpr (Args::kBatched) {
      const u32 down = (args.matrix_rows + T.m - 1) / T.m;
      return tile_down / down * args.matrix_rows + tile_down % down * T.m;
    }
    return tile_down * T.m;
  }

  static int end_of_rows(const Args& args, u32 first_row) {
    if constexpr (Args::kBatched) return (first_row / args.matrix_rows + 1) * args.matrix_rows;
    return args.rows;
  }

  static u32 square_of(int warp, int i) { return (i / 2 * kWarps + warp) * T.split + rank(); }
  static int square_across(int warp, int i) { return T.split > 1 ? square_of(warp, i) / kWarps : i / 2; }

  // A warp's squares all lie in the same 16 rows. Negative if there is no such row.
  static int row_of(const Args& args, int first_row, int warp, int half) {
    const int row =
        first_row + (T.split > 1 ? square_of(warp, 0) % kWarps : warp) * 16 + half * 8 + lane_index() / 4;
    return row < end_of_rows(args, first_row) ? row : -1;
  }

  static Run locate_run(const Args& args, int first_row, int first_column, int warp, int i) {
    const int row = row_of(args, first_row, warp, i % 2);
    const int column = Quads::column(first_column + square_across(warp, i) * 16);
    const bool exists = T.split == 1 || square_of(warp, i) < T.squares();
    return {Epilogue::locate(args, row), column,
            exists && row >= 0 && Quads::sum_column(column) < args.columns};
  }

  // A part is some of a warp's squares in a row. With a split, those are not neighbours.
  static void store_part_sums(const Args& args, const Run& run, int first_column, int warp, int i,
                              PartSums<Epilogue>& sums) {
    if constexpr (Epilogue::kPartColumns > 0) {
      constexpr int kSquares = Epilogue::kPartColumns / 16;
      if ((i / 2 + 1) % kSquares != 0) return;
      const u32 across = square_across(warp, i);
      const int part = kSquares == 1 ? across : i / 2 / kSquares * T.split + across % T.split;
      sums.store(args, run.row, u32(first_column) / Epilogue::kPartColumns + part, run.valid);
    }
  }

  // Sends partial sums to their owners, and leaves the owned totals at the front of `sums`. Owners count
  // bytes on a barrier, which spares a cluster-wide one; the order of addition is fixed.
  static void add_across_cluster(Sum (&sums)[T.n / 2], int warp) {
    const u32 inbox = epilogue_space() + lane_index() * 16;
#pragma unroll
    for (int j = 0; j < T.n / 16; ++j) {
      const u32 square = j * kWarps + warp;
      const u32 owner = square % T.split;
      const u32 to = in_block(inbox + (square - owner + rank()) * 1024, owner);
      const u32 barrier = in_block(spare_barrier(0), owner);
      send_four(to, sums + 8 * j, barrier);
      send_four(to + 512, sums + 8 * j + 4, barrier);
    }
    barrier_wait(spare_barrier(0), 0);
    acquire_from_peers();
#pragma unroll
    for (int i = 0; i < kRuns; ++i) {
      const int first = (i / 2 * kWarps + warp) * T.split;
      if (first + rank() >= T.squares()) break;
      Sum* total = sums + 4 * i;
      total[0] = total[1] = total[2] = total[3] = 0;
#pragma unroll
      for (int from = 0; from < T.split; ++from) {
        const float4 part = load_shared(inbox + (first + from) * 1024 + i % 2 * 512);
        total[0] += bit_cast<Sum>(part.x);
        total[1] += bit_cast<Sum>(part.y);
        total[2] += bit_cast<Sum>(part.z);
        total[3] += bit_cast<Sum>(part.w);
      }
    }
  }

  static void consumer(const Args& args, Ring<T>& ring, int first_row, int first_column, int warp,
                       int steps) {
    Sum sums[1][T.n / 2];
    start_from_bias(sums, args, first_column, rank() == 0 ? ~0u : 0);
    if constexpr (Args::kHasBias) keep_in_l2(args.bias + first_column + lane_index() * 8 % T.n);
    pin(sums);
    Run runs[kRuns];
    typename Epilogue::Loaded loaded[kRuns];
    const auto load_operands = [&] {
#pragma unroll
      for (int i = 0; i < kRuns; ++i)
        loaded[i] = Epilogue::load(args, runs[i].row, runs[i].column, runs[i].valid);
    };
#pragma unroll
    for (int i = 0; i < kRuns; ++i) {
      runs[i] = locate_run(args, first_row, first_column, warp, i);
      // While the predecessor runs, not after the products.
      if constexpr (kLoadsEarly) {
        Epilogue::pin(runs[i].row);
        Epilogue::load_early(args, runs[i].column);
      }
    }

    wait_for_predecessors();
    launch_dependents();
    if constexpr (kLoadsEarly) load_operands();
    RowValues<Epilogue, 2> row_values;
    row_values.fetch(args, [&](int half) { return row_of(args, first_row, warp, half); });
    consume(
        sums, ring, steps, [&](int) { multiply_stage<Element, Args::kWeightsInRows>(sums, ring, warp / 4); },
        [] {});
    mend_strips(sums, args, first_column, [&](int /*strip*/, int i) {
      const int row = first_row + warp * 16 + i;
      return row < args.rows ? row : -1;
    });
    if constexpr (!kLoadsEarly) load_operands();
    row_values.finish(args);
    if constexpr (T.split > 1) add_across_cluster(sums[0], warp);

    // No branch from here on: with one warp a scheduler, only independent instructions hide latency.
    PartSums<Epilogue> part_sums[2];
#pragma unroll
    for (int i = 0; i < kRuns; ++i) {
      const Run& run = runs[i];
      row_values.give(loaded[i], i % 2);
      const auto result = Quads::apply(args, loaded[i], sums[0] + i / 2 * 8 + i % 2 * 2);
      Epilogue::store(args, run.row, run.column, run.valid, result);
      part_sums[i % 2].add(result);
      store_part_sums(args, run, first_column, warp, i, part_sums[i % 2]);
    }
  }

  static void run(const Args& args) {
    const int warp = warp_index();
    const u32 across = (args.columns + T.n - 1) / T.n;
    const u32 tile = blockIdx.x / T.split;
    const int first_row = first_row_of(args, tile / across);
    const int first_column = tile % across * T.n;
    const int begin = rank() * args.steps / T.split;
    const int steps = (rank() + 1) * args.steps / T.split - begin;
    Ring<T> ring{args.stages};
    if (warp == kWarps) {
      prefetch_map(args.input_map);
      prefetch_map(args.weight_map);
      ring.init();
    }
    if (T.split > 1 && threadIdx.x == 0) {
      barrier_init(spare_barrier(0), 1);
      barrier_expect(spare_barrier(0), (T.squares() - rank() + T.split - 1) / T.split * T.split * 1024);
    }
    publish_barriers<T.split>();
    if (warp < kWarps) {
      consumer(args, ring, first_row, first_column, warp, steps);
    } else if (elect_one()) {
      Cursor<T, Args> cursor(args, first_row, first_column, begin);
      produce_first(cursor, ring, steps, first_row == 0);
    }
  }
};

}  // namespace ingot::cuda
