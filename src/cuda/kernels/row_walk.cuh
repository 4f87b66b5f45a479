// The usual tiles of a persistent kernel: runs of rows, whose operands both pass through the ring.
#pragma once
#include "main_loop.cuh"

namespace ingot::cuda {

template <HopperTile T, class Element, class Args>
struct RowWalk {
  using Sum = SumOf<Element>;

  struct Place {
    int first_row;
    void at(int column, auto use) const { use(column, first_row); }
    int row(const Args& args, int i) const { return first_row + i < args.rows ? first_row + i : -1; }
  };

  static Place place(const Args& /*args*/, int strip, int warp) { return {strip * 64 + warp % 4 * 16}; }

  // Columns run fastest within a band of them, whose weights stay in L2 while all rows pass. Sharing blocks
  // take adjacent rows.
  static void for_tiles(const Args& args, int first, int every, auto visit) {
    const u32 across = (args.columns + T.n - 1) / T.n;
    const u32 down = (args.rows + T.m * T.share - 1) / (T.m * T.share);
    const int count = across * down;
    const int clusters = gridDim.x / T.share;
    for (int i = blockIdx.x / T.share + first * clusters; i < count; i += every * clusters) {
      u32 tile = args.backwards ? count - 1 - i : i;
      u32 band_start = 0;
      u32 width = across;
      if constexpr (Args::kHasBands) {
        band_start = tile / (args.band_width * down) * args.band_width;
        tile -= band_start * down;
        width = min(u32(args.band_width), across - band_start);
      }
      visit((tile / width * T.share + blockIdx.x % T.share) * (T.m / 64), (band_start + tile % width) * T.n);
    }
  }

  static void producer(const Args& args) {
    Ring<T> ring{args.stages};
    // If a block keeps to one tile of columns, and a lap of the ring is whole tiles, each stage's weights
    // never change. With a small depth, all the blocks would otherwise queue for the same few lines of L2.
    const bool weights_stay = !Args::kBatched && !Args::kHasBands && T.share == 1 &&
                              gridDim.x % ((args.columns + T.n - 1) / T.n) == 0 &&
                              args.stages % args.steps == 0;
    int loaded = 0;
    for_tiles(args, 0, 1, [&](int strip, int column) {
      Cursor<T, Args> cursor(args, strip * 64, column, 0);
      if (loaded == 0) produce_first(cursor, ring, args.steps, false);
      if (loaded > 0) produce(cursor, ring, args.steps, weights_stay && loaded >= args.stages);
      loaded = min(loaded + args.steps, args.stages);
    });
    if constexpr (T.share > 1) {
      // The block must outlive its peer's last arrival on its barriers.
      for (int i = 0; i < args.stages; ++i, ring.next()) ring.await_empty();
    }
  }

  static void await_weights() {}
  static void multiply(auto& sums, const Ring<T>& ring, int first_strip, int /*step*/) {
    multiply_stage<Element, Args::kWeightsInRows>(sums, ring, first_strip);
  }
};

}  // namespace ingot::cuda
