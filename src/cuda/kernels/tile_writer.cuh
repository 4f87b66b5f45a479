// The epilogue of a persistent kernel. Each warp stages its own pieces of 16 rows for TMA, so there is no
// barrier wider than a warp. A residual arrives by TMA in the slot that the result then leaves from.
//
// A Place says where a warp's 16 rows of a strip lie: `at(column, use)` calls `use` with their TMA
// coordinates, in which a column is two bytes, and `row(args, i)` is the i-th one's number, or -1 if there is
// none.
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

  template <class Sum>
  void finish(Sum (&sums)[kStrips][T.n / 2]) {
#pragma unroll
    for (int piece = 0; piece < kPieces; ++piece) {
      if constexpr (Epilogue::kHasStaged) {
        barrier_wait(arrived(piece), (done_ + piece) / T.slots & 1);
      } else {
        tma_wait_read<T.slots - 1>();
      }
      __syncwarp();
#pragma unroll
      for (int j = 0; j < kRowBytes / 32; ++j) {
        const int column = piece % kAcross * kColumns + 2 * kChunk * j;
        if (column < T.n) finish_block(piece, j, sums[piece / kAcross] + column / 2, column + kChunk < T.n);
      }
      fence_for_tma();
      __syncwarp();
      if (elect_one()) send(piece);
    }
    done_ += kPieces;
  }

 private:
  using Stored = typename Epilogue::Stored;
  static constexpr int kChunk = 16 / sizeof(Stored);
  static constexpr int kLanes = kChunk / 4;
  static constexpr int kColumns = T.piece_columns(sizeof(Stored));
  static constexpr int kRowBytes = kColumns * sizeof(Stored);
  static constexpr int kAcross =
      (T.n + kColumns - 1) / kColumns;  // A partial piece must be the result's last.
  static constexpr int kPieces = kStrips * kAcross;

  int index(int piece) const { return warp_ * T.slots + (done_ + piece) % T.slots; }
  u32 slot(int piece) const { return epilogue_space() + index(piece) * kSlotBytes; }
  u32 arrived(int piece) const { return spare_barrier(T.teams + index(piece)); }
  int column_of(int piece) const { return column_ + piece % kAcross * kColumns; }
  void at(int piece, auto use) const { places_[piece / kAcross].at(column_of(piece) / (kLanes / 2), use); }

  void fetch(int piece) const {
    if constexpr (Epilogue::kHasStaged) {
      barrier_expect(arrived(piece), 16 * kRowBytes);
      at(piece, [&](auto... where) { tma_load(slot(piece), args_.staged_map, arrived(piece), where...); });
    }
  }

  void send(int piece) const {
    at(piece, [&](auto... where) { tma_store(args_.output_map, slot(piece), where...); });
    if (!Epilogue::kHasStaged || piece + T.slots >= kPieces) return;
    tma_wait_read<0>();
    fetch(piece + T.slots);
  }

  // This lane's ldmatrix or stmatrix address for block j of a slot, which TMA swizzles as wide as its rows.
  u32 block_address(int piece, int j) const {
    if constexpr (kRowBytes == 128) return block_in_slot(slot(piece), j);
    const int row = lane_index() % 16;
    return slot(piece) + row * 64 + ((2 * j + lane_index() / 16) ^ row / 2 % 4) * 16;
  }

  // 16 rows of two 16-byte chunks, of which the second may lie beyond the tile.
  template <class Sum>
  void finish_block(int piece, int j, const Sum* sums, bool is_whole) const {
    const u32 address = block_address(piece, j);
    u32 words[4] = {};
    if constexpr (Epilogue::kHasStaged) load_matrices(words, address);
#pragma unroll
    for (int i = 0; i < (is_whole ? 4 : 2); ++i) {
      const int row = places_[piece / kAcross].row(args_, i % 2 * 8 + lane_index() / 4);
      const int column = column_of(piece) + (2 * j + i / 2) * kChunk + lane_index() % 4 * kLanes;
      auto loaded =
          Epilogue::load(args_, Epilogue::locate(args_, row), column, row >= 0 && column < args_.columns);
      if constexpr (Epilogue::kHasStaged) loaded.staged.word[0] = words[i];
      Lanes<Sum, kLanes> run;
#pragma unroll
      for (int l = 0; l < kLanes; ++l) run[l] = sums[i / 2 * 2 * kLanes + l / 2 * 4 + i % 2 * 2 + l % 2];
      words[i] = Packed<Stored, kLanes>::of(Epilogue::apply(args_, loaded, run).lane).word[0];
    }
    store_matrices(address, words);
  }

  const Args& args_;
  int warp_;
  Place places_[kStrips];
  int column_ = 0;
  u32 done_ = 0;  // Pieces of earlier tiles.
};

}  // namespace ingot::cuda
