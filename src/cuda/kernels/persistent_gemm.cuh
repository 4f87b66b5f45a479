// Matrix products and convolutions for throughput: each block walks many tiles, and stores them through TMA.
// The Epilogue has two lanes. Args also has output_map, staged_map if the Epilogue has a staged operand, and
// `backwards`, which starts a kernel on the tiles that the one before left in L2.
#pragma once
#include "main_loop.cuh"

namespace ingot::cuda {

template <HopperTile T, class Element, class Args, class Epilogue>
struct PersistentGemm {
  static constexpr int kStrips = T.m / T.crew / 64;
  static constexpr int kAcross = (T.n + 63) / 64;  // A partial piece must be the result's last.
  static constexpr int kPieces = kStrips * kAcross;

  // Each warp stages its own 16x64 pieces, so there is no barrier wider than a warp. A residual arrives by
  // TMA in the slot that the result then leaves from.
  class Writer {
   public:
    Writer(const Args& args, int warp) : args_(args), warp_(warp) {}

    bool is_fresh() const { return done_ == 0; }

    void begin(int first_row, int first_column) {
      row_ = first_row + warp_ % 4 * 16;
      column_ = first_column;
      if constexpr (Epilogue::kHasStaged) {
        if (!elect_one()) return;
        tma_wait_read<0>();
#pragma unroll
        for (int piece = 0; piece < kPieces; ++piece) {
          piece < T.slots ? fetch(piece) : tma_prefetch(args_.staged_map, x(piece), y(piece));
        }
      }
    }

    void finish(f32 (&sums)[kStrips][T.n / 2]) {
#pragma unroll
      for (int piece = 0; piece < kPieces; ++piece) {
        if constexpr (Epilogue::kHasStaged) {
          barrier_wait(arrived(piece), (done_ + piece) / T.slots & 1);
        } else {
          tma_wait_read<T.slots - 1>();
        }
        __syncwarp();
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          const int column = piece % kAcross * 64 + 16 * j;
          if (column < T.n) finish_square(piece, j, sums[piece / kAcross] + column / 2);
        }
        fence_for_tma();
        __syncwarp();
        if (elect_one()) send(piece);
      }
      done_ += kPieces;
    }

   private:
    int index(int piece) const { return warp_ * T.slots + (done_ + piece) % T.slots; }
    u32 slot(int piece) const { return epilogue_space() + index(piece) * kSlotBytes; }
    u32 arrived(int piece) const { return spare_barrier(T.teams + index(piece)); }
    int x(int piece) const { return column_ + piece % kAcross * 64; }
    int y(int piece) const { return row_ + piece / kAcross * 64; }

    void fetch(int piece) const {
      if constexpr (Epilogue::kHasStaged) {
        barrier_expect(arrived(piece), kSlotBytes);
        tma_load(slot(piece), args_.staged_map, arrived(piece), x(piece), y(piece));
      }
    }

    void send(int piece) const {
      tma_store(args_.output_map, slot(piece), x(piece), y(piece));
      if (!Epilogue::kHasStaged || piece + T.slots >= kPieces) return;
      tma_wait_read<0>();
      fetch(piece + T.slots);
    }

    void finish_square(int piece, int j, const f32* sums) const {
      const u32 at = block_in_slot(slot(piece), j);
      u32 pairs[4];
      if constexpr (Epilogue::kHasStaged) load_matrices(pairs, at);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int row = y(piece) + i % 2 * 8 + lane_index() / 4;
        const int column = x(piece) + 16 * j + i / 2 * 8 + lane_index() % 4 * 2;
        auto loaded = Epilogue::load(args_, Epilogue::locate(args_, row), column, row < args_.rows && column < args_.columns);
        if constexpr (Epilogue::kHasStaged) loaded.staged.word[0] = pairs[i];
        const auto result = Epilogue::apply(args_, loaded, {sums[2 * i], sums[2 * i + 1]});
        pairs[i] = pack_pair<typename Epilogue::Stored>(result[0], result[1]);
      }
      store_matrices(at, pairs);
    }

    const Args& args_;
    int warp_;
    int row_ = 0;
    int column_ = 0;
    u32 done_ = 0;  // Pieces of earlier tiles.
  };

  // Columns run fastest, so that a tile of the input comes from DRAM once. Sharing blocks take adjacent rows.
  static void for_tiles(const Args& args, int first, int every, auto visit) {
    const u32 across = (args.columns + T.n - 1) / T.n;
    const int count = across * ((args.rows + T.m * T.share - 1) / (T.m * T.share));
    const int clusters = gridDim.x / T.share;
    for (int i = blockIdx.x / T.share + first * clusters; i < count; i += every * clusters) {
      const u32 tile = args.backwards ? count - 1 - i : i;
      visit((tile / across * T.share + blockIdx.x % T.share) * T.m, tile % across * T.n);
    }
  }

  static void producer(const Args& args) {
    Ring<T> ring{args.stages};
    bool is_first = true;
    for_tiles(args, 0, 1, [&](int row, int column) {
      Cursor<T, Args> cursor(args, row, column, 0);
      is_first ? produce_first(cursor, ring, args.steps, false) : produce(cursor, ring, args.steps);
      is_first = false;
    });
    if constexpr (T.share > 1) {
      // The block must outlive its peer's last arrival on its barriers.
      for (int i = 0; i < args.stages; ++i, ring.next()) ring.await_empty();
    }
  }

  static void consumer(const Args& args, int warp) {
    const int team = warp / 4 / T.crew;
    const int first_row = warp / 4 % T.crew * kStrips * 64;
    Ring<T> ring{args.stages};
    Writer writer(args, warp);
    u32 turn = team == 0;
    if constexpr (T.teams > 1) ring.skip(team * args.steps);
    for_tiles(args, team, T.teams, [&](int row, int column) {
      f32 sums[kStrips][T.n / 2];
      start_from_bias(sums, args.bias + column);
      if (writer.is_fresh()) {
        wait_for_predecessors();
        launch_dependents();
      }
      writer.begin(row + first_row, column);
      if constexpr (T.teams > 1) {
        // Teams must take turns: a parity cannot tell a later lap of the ring from an earlier one.
        barrier_wait(spare_barrier(team), turn);
        turn ^= 1;
      }
      consume<Element>(sums, ring, first_row, args.steps, [&] {
        if (T.teams > 1 && lane_index() == 0) barrier_arrive(spare_barrier((team + 1) % T.teams));
      });
      if constexpr (T.teams > 1) ring.skip((T.teams - 1) * args.steps);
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
    if (threadIdx.x < T.teams + T.warps() * T.slots) {
      barrier_init(spare_barrier(threadIdx.x), threadIdx.x < T.teams ? 4 * T.crew : 1);
    }
    publish_barriers<T.share>();
    if (warp >= T.warps()) {
      become_producer<T>();
      if (warp == T.warps() && elect_one()) producer(args);
    } else {
      become_consumer<T>();
      consumer(args, warp);
    }
  }
};

}  // namespace ingot::cuda
