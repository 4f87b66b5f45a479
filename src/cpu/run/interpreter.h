#pragma once

#include <optional>

#include "cpu/run/bytecode.h"
#include "cpu/run/call.h"
#include "cpu/run/scratch.h"

namespace ingot::cpu {

// Tiles hold about this many elements, so that the few that are live stay in the first-level cache.
constexpr std::int64_t kTileElements = 2048;

// Where the current tile lies in one operand. All is in elements, and an iota has no `base`.
struct Cursor {
  std::byte* base;
  std::int64_t offset;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

struct TileSize {
  std::int64_t rows;
  std::int64_t columns;
};

// Runs bytecode over tiles, on one thread. A value is kept only along the axes of the tile on which it
// varies, so what is the same across a row or a column is computed once.
class Interpreter {
 public:
  // The caller moves `cursors` from tile to tile. The output's is the last.
  Interpreter(const Call& call, const BytecodeProgram& program, std::span<const Cursor> cursors,
              std::int64_t tile_elements, Scratch& scratch);

  // Says which axes of the tile the reductions run along: at least one.
  void reduce_along(bool rows, bool columns);
  // Empties the reductions of a pass, before it runs on the first tile of a row.
  void start_reductions(Pass pass, TileSize size);
  // Sets the reductions' sums so far aside, so that small addends are not lost in a large one.
  void bank_reductions(Pass pass, TileSize size, bool is_first, bool is_last);

  // For a row that several threads share: each saves its part of a pass's reductions, and all add them up.
  static std::int64_t saved_bytes(const BytecodeProgram& program, TileSize reduced_size);
  void save_reductions(Pass pass, TileSize size, std::byte* saved) const;
  void add_saved_reductions(Pass pass, TileSize size, const std::byte* saved);

  void run(Pass pass, TileSize size);

 private:
  std::byte* register_at(int index) const { return registers_ + index * register_bytes_; }
  TileSize reduced(TileSize size) const;
  Tile place_for(const Bytecode& code, TileSize extent, TileSize size) const;

  Tile load(const Bytecode& code, TileSize size) const;
  Tile gather(const Bytecode& code, TileSize size) const;
  // Nothing unless the elements are 32 bits wide, and an index varies along the columns.
  std::optional<Tile> gather_by_vectors(const Bytecode& code, TileSize size) const;
  // With `of_rows_alone`, from the indices that are the same along each row.
  Tile gather_offsets(const Bytecode& code, TileSize size, bool of_rows_alone) const;
  Tile compute(const Bytecode& code, TileSize size) const;
  Tile chain(const Bytecode& code, TileSize size) const;
  Tile check(const Bytecode& code, TileSize size) const;
  void reduce(const Bytecode& code, const Tile& total, TileSize size) const;
  void store(const Bytecode& code, TileSize size) const;

  const Call& call_;
  const LoopTable& loops_;
  std::span<const Bytecode> code_;
  std::span<const Cursor> cursors_;
  std::int64_t register_bytes_;
  std::byte* registers_;
  std::byte* spare_register_;
  Tile* values_;  // By instruction.
  bool reduces_rows_ = false;
  bool reduces_columns_ = false;
};

}  // namespace ingot::cpu
