// The epilogue of a persistent kernel. Each warp stages its own pieces of 16 rows for TMA, so there is no
// barrier wider than a warp. A residual arrives by TMA in the slot that the result then leaves from.
//
// A Place says where a warp's 16 rows of a strip lie: `at(column, use)` calls `use` with their TMA
// coordinates, in which bytes count in pairs, and `row(args, i)` is the i-th one's number, or -1 if there is
// none.
#pragma once
#include "fused_rows.cuh"
#include "ring.cuh"

namespace ingot::cuda {

template <HopperTile T, class Place, class Args, class Epilogue>
class TileWriter {
 public:
  static constexpr int kStrips = T.m / T.crew / 64;

  TileWriter(const Args& args, int warp) : args_(args), warp_(warp) {}

  bool is_fresh() const { return done_ == 0; }

  // `column` is that of the sums.
  void begin(int column, auto place_of_strip) {
    // A prefetch always goes to L2, where those of all the blocks would queue for the same few lines.
    const bool has_constants = !is_fresh() && column_ == column / kSumsOfResult;
    column_ = column / kSumsOfResult;
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) places_[strip] = place_of_strip(strip);

    if (Epilogue::kHasStaged && elect_one()) fetch_first_pieces();
    if (!has_constants) Epilogue::prefetch(args_, column_ + lane_index() * 8 % kWidth);
    row_values_.fetch(args_, [&](int i) { return row_of(i / 2, i % 2); });
    if constexpr (!kHoldsParts) row_values_.finish(args_);
  }

  template <class Sum>
  void finish(Sum (&sums)[kStrips][T.n / 2]) {
    if constexpr (kHoldsParts) row_values_.finish(args_);
    PartSums<Epilogue> part_sums[2];
#pragma unroll
    for (int piece = 0; piece < kPieces; ++piece) {
      if constexpr (Epilogue::kHasStaged) {
        barrier_wait(arrived(piece), (done_ + piece) / T.slots & 1);
      } else {
        tma_wait_read<T.slots - 1>();
      }
      __syncwarp();
#pragma unroll
      for (int j = 0; j < kColumns / (2 * kChunk); ++j) {
        const int column = piece % kAcross * kColumns + 2 * kChunk * j;
        if (column >= kWidth) continue;
        finish_block(piece, j, sums[piece / kAcross] + column * kSumsOfResult / 2, column + kChunk < kWidth,
                     part_sums);
        store_part_sums(piece / kAcross, column, part_sums);
      }
      fence_for_tma();
      __syncwarp();
      if (elect_one()) send(piece);
    }
    done_ += kPieces;
  }

 private:
  using Stored = typename Epilogue::Stored;
  // If a row's parts take no more registers than its values, the products need not wait for them.
  static constexpr bool kHoldsParts = Epilogue::Prologue::kParts <= 4;
  static constexpr int kLanes = sizeof(Stored) == 1 ? 4 : 2;
  static constexpr int kChunk = 4 * kLanes;  // The columns of a quad's runs.
  static constexpr int kSumsOfResult = Epilogue::kPairsColumns ? 2 : 1;
  static constexpr int kWidth = T.n / kSumsOfResult;
  using Run = Packed<Stored, kLanes>;
  static constexpr int kColumns = T.piece_columns(sizeof(Stored));
  static constexpr int kRowBytes = kColumns * sizeof(Stored);
  static constexpr int kAcross =
      (kWidth + kColumns - 1) / kColumns;  // A partial piece must be the result's last.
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

  void fetch_first_pieces() const {
    if constexpr (Epilogue::kHasStaged) {
      tma_wait_read<0>();
#pragma unroll
      for (int piece = 0; piece < kPieces; ++piece) {
        piece < T.slots ? fetch(piece)
                        : at(piece, [&](auto... where) { tma_prefetch(args_.staged_map, where...); });
      }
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

  // The same for its run number i of f32.
  u32 run_address(int piece, int j, int i) const {
    const int lane = lane_index();
    return slot(piece) + swizzled(i % 2 * 8 + lane / 4, 4 * j + i / 2 * 2 + lane % 4 / 2) + lane % 2 * 8;
  }

  template <class Runs>
  void read_block(int piece, int j, Runs (&runs)[4]) const {
    if constexpr (sizeof(Stored) == 4) {
#pragma unroll
      for (int i = 0; i < 4; ++i) load_shared(runs[i].word, run_address(piece, j, i));
    } else {
      load_matrices(reinterpret_cast<u32(&)[4]>(runs), block_address(piece, j));
    }
  }

  template <class Runs>
  void write_block(int piece, int j, const Runs (&runs)[4]) const {
    if constexpr (sizeof(Stored) == 4) {
#pragma unroll
      for (int i = 0; i < 4; ++i) store_shared(run_address(piece, j, i), runs[i].word);
    } else {
      store_matrices(block_address(piece, j), reinterpret_cast<const u32(&)[4]>(runs));
    }
  }

  int row_of(int strip, int half) const { return places_[strip].row(args_, half * 8 + lane_index() / 4); }
  bool exists(int row, int column) const { return row >= 0 && column * kSumsOfResult < args_.columns; }

  // 16 rows of two chunks, of which the second may lie beyond the tile.
  template <class Sum>
  void finish_block(int piece, int j, const Sum* sums, bool is_whole,
                    PartSums<Epilogue> (&part_sums)[2]) const {
    const int strip = piece / kAcross;
    const int first_column = column_of(piece) + 2 * j * kChunk;
    Run runs[4];
    Run seconds[4];
    if constexpr (Epilogue::kHasStaged) read_block(piece, j, runs);
#pragma unroll
    for (int i = 0; i < (is_whole ? 4 : 2); ++i) {
      const int row = row_of(strip, i % 2);
      const int column = first_column + i / 2 * kChunk + lane_index() % 4 * kLanes;
      auto loaded = Epilogue::load(args_, Epilogue::locate(args_, row), column, exists(row, column));
      if constexpr (Epilogue::kHasStaged) memcpy(&loaded.staged, runs + i, sizeof(Run));
      row_values_.give(loaded, 2 * strip + i % 2);
      const Sum* own = sums + i / 2 * 2 * kLanes * kSumsOfResult + i % 2 * 2;
      if constexpr (Epilogue::kPairsColumns) loaded.partners = {own[4], own[5]};
      Lanes<Sum, kLanes> run;
#pragma unroll
      for (int l = 0; l < kLanes; ++l) run[l] = own[l / 2 * 4 + l % 2];
      const auto result = Epilogue::apply(args_, loaded, run);
      runs[i] = Run::of(result.lane);
      if constexpr (Epilogue::kHasSecond) seconds[i] = Run::of(result.second.lane);
      part_sums[i % 2].add(result);
    }
    write_block(piece, j, runs);
    store_seconds(strip, first_column, seconds);
  }

  // They go straight from registers. Neighbouring lanes trade a run, so that a quad fills a 32-byte sector.
  void store_seconds(int strip, int first_column, const Run (&seconds)[4]) const {
    if constexpr (Epilogue::kHasSecond) {
      const bool odd = lane_index() % 2;
      const int column = first_column + odd * kChunk + (lane_index() & 2) * kLanes;
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const u32 left = seconds[half].word[0];
        const u32 right = seconds[half + 2].word[0];
        const u32 got = __shfl_xor_sync(~0u, odd ? left : right, 1);
        const u32 words[] = {odd ? got : left, odd ? right : got};
        const int row = row_of(strip, half);
        Stored* to = Epilogue::second_of(args_, Epilogue::locate(args_, row)) + column;
        store<2>(reinterpret_cast<u32*>(to), words, exists(row, column));
      }
    }
  }

  // If the block that begins at this column of the tile ends a part.
  void store_part_sums(int strip, int column, PartSums<Epilogue> (&part_sums)[2]) const {
    if constexpr (Epilogue::kPartColumns > 0) {
      if ((column + 2 * kChunk) % Epilogue::kPartColumns != 0) return;
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int row = row_of(strip, half);
        part_sums[half].store(args_, Epilogue::locate(args_, row),
                              u32(column_ + column) / Epilogue::kPartColumns, exists(row, column_ + column));
      }
    }
  }

  const Args& args_;
  int warp_;
  Place places_[kStrips];
  RowValues<Epilogue, 2 * kStrips> row_values_;
  int column_ = 0;
  u32 done_ = 0;  // Pieces of earlier tiles.
};

}  // namespace ingot::cuda
