// The epilogue of a persistent kernel. Each warp stages its own 16x64 pieces for TMA, so there is no barrier
// wider than a warp. A residual arrives by TMA in the slot that the result then leaves from.
//
// A Place says where a warp's 16 rows of a strip lie: `at(column, use)` calls `use` with their TMA
// coordinates, and `row(args, i)` is the i-th one's number, or -1 if there is none.
#pragma once
#include "ring.cuh"

namespace ingot::cuda {

template <HopperTile T, class Place, class Args, class Epilogue>
class TileWriter {
 public:
  static constexpr int kStrips = T.m / T.crew / 64;

  TileWriter(const Args& args, int warp) : args_(args), warp_(warp) {}

  bool is_fresh() const { return done_ == 0; }

  void begin(int column, auto place_of_strip) {
    column_ = column;
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) places_[strip] = place_of_strip(strip);
    if constexpr (Epilogue::kHasStaged) {
      if (!elect_one()) return;
      tma_wait_read<0>();
#pragma unroll
      for (int piece = 0; piece < kPieces; ++piece) {
        piece < T.slots ? fetch(piece)
                        : at(piece, [&](auto... where) { tma_prefetch(args_.staged_map, where...); });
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
  static constexpr int kAcross = (T.n + 63) / 64;  // A partial piece must be the result's last.
  static constexpr int kPieces = kStrips * kAcross;

  int index(int piece) const { return warp_ * T.slots + (done_ + piece) % T.slots; }
  u32 slot(int piece) const { return epilogue_space() + index(piece) * kSlotBytes; }
  u32 arrived(int piece) const { return spare_barrier(T.teams + index(piece)); }
  int column_of(int piece) const { return column_ + piece % kAcross * 64; }
  void at(int piece, auto use) const { places_[piece / kAcross].at(column_of(piece), use); }

  void fetch(int piece) const {
    if constexpr (Epilogue::kHasStaged) {
      barrier_expect(arrived(piece), kSlotBytes);
      at(piece, [&](auto... where) { tma_load(slot(piece), args_.staged_map, arrived(piece), where...); });
    }
  }

  void send(int piece) const {
    at(piece, [&](auto... where) { tma_store(args_.output_map, slot(piece), where...); });
    if (!Epilogue::kHasStaged || piece + T.slots >= kPieces) return;
    tma_wait_read<0>();
    fetch(piece + T.slots);
  }

  void finish_square(int piece, int j, const f32* sums) const {
    const u32 address = block_in_slot(slot(piece), j);
    u32 pairs[4];
    if constexpr (Epilogue::kHasStaged) load_matrices(pairs, address);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int row = places_[piece / kAcross].row(args_, i % 2 * 8 + lane_index() / 4);
      const int column = column_of(piece) + 16 * j + i / 2 * 8 + lane_index() % 4 * 2;
      auto loaded =
          Epilogue::load(args_, Epilogue::locate(args_, row), column, row >= 0 && column < args_.columns);
      if constexpr (Epilogue::kHasStaged) loaded.staged.word[0] = pairs[i];
      const auto result = Epilogue::apply(args_, loaded, {sums[2 * i], sums[2 * i + 1]});
      pairs[i] = pack_pair<typename Epilogue::Stored>(result[0], result[1]);
    }
    store_matrices(address, pairs);
  }

  const Args& args_;
  int warp_;
  Place places_[kStrips];
  int column_ = 0;
  u32 done_ = 0;  // Pieces of earlier tiles.
};

}  // namespace ingot::cuda
