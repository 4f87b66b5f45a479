#include <algorithm>
#include <cstring>
#include <optional>

#include "cpu/run/float_mode.h"
#include "cpu/run/kernels.h"
#include "cpu/run/split.h"
#include "cpu/run/tiling.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

// Rows that are too few to go round the threads, each cut into parts.
struct SharedRows {
  Split parts;
  std::byte* saved;
  int64_t bytes_per_part;

  std::byte* saved_by(int64_t tile, int64_t part) const {
    return saved + (tile * parts.parts() + part) * bytes_per_part;
  }
};

// An outer axis along which the result only repeats a contiguous block. The block is computed once, and long
// copies write the rest without first reading it into the cache.
struct Repetition {
  int64_t times;
  int64_t tiles;  // Of a block.
  int64_t bytes;  // The same.
};

std::optional<Repetition> find_repetition(const Tiling& tiling, const MapConfig& map, int element_bytes) {
  constexpr int64_t kShortestBlock = 8 << 10;
  constexpr int64_t kLongestBlock = 256 << 10;  // It stays in the cache.
  if (map.reduced_axes.count > 0) return std::nullopt;
  const int inputs = map.operands.count - 1;
  int64_t elements = 1;
  int64_t span = 1;
  int64_t tiles = 1;
  for (std::size_t index = tiling.axes.size(); index-- > 0;) {
    const Axis& axis = tiling.axes[index];
    const int64_t bytes = elements * element_bytes;
    const bool repeats = axis.tile == 1 && std::count(axis.strides, axis.strides + inputs, 0) == inputs;
    if (repeats && span == elements && axis.strides[inputs] == elements && bytes >= kShortestBlock &&
        bytes <= kLongestBlock)
      return Repetition{axis.size, tiles, bytes};
    if (axis.strides[inputs] < 0) break;
    elements *= axis.size;
    span += (axis.size - 1) * axis.strides[inputs];
    tiles *= axis.tiles();
  }
  return std::nullopt;
}

// One thread's walk over the tiles of a Map.
class MapWalker {
 public:
  MapWalker(const Call& call, const MapConfig& map, const Tiling& tiling, Scratch& scratch)
      : call_(call),
        map_(map),
        tiling_(tiling),
        tiles_per_row_(tiling.tiles(true)),
        cursors_(scratch.take_span<Cursor>(map.operands.count)),
        origins_(scratch.take<int64_t>(map.operands.count)),
        row_origins_(scratch.take<int64_t>(map.operands.count)),
        interpreter_(call, map.program, cursors_, tiling.rows().tile * tiling.columns().tile, scratch) {
    const std::span<const TensorRef> operands = call[map.operands];
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const TensorRef& operand = operands[i];
      origins_[i] = operand.address ? 0 : call[operand.iota_start];
      cursors_[i] = {operand.address ? call.pointer<std::byte>(operand.address) : nullptr, 0,
                     tiling.rows().strides[i], tiling.columns().strides[i]};
    }
    interpreter_.reduce_along(tiling.rows().is_reduced, tiling.columns().is_reduced);
  }

  // Computes one tile of the axes that are not reduced.
  void run(int64_t tile) {
    if (tiles_per_row_ == 1) {
      move_to_row(tile);
      if (map_.reduced_axes.count > 0) interpreter_.start_reductions(map_.program.whole, size_);
      interpreter_.run(map_.program.whole, size_);
      return;
    }
    start_long_row(tile);
    for (const Pass pass : passes().first(passes().size() - 1)) reduce(pass, {0, tiles_per_row_});
    store({0, tiles_per_row_});
  }

  // Computes one block, and copies it.
  void run_repeated(int64_t block, const Repetition& repetition, int element_bytes) {
    for (int64_t tile = repetition.tiles; tile-- > 0;)
      run(block * repetition.times * repetition.tiles + tile);
    std::byte* first = cursors_.back().base + cursors_.back().offset * element_bytes;
    for (int64_t i = 1; i < repetition.times; ++i)
      std::memcpy(first + i * repetition.bytes, first, repetition.bytes);
  }

  // Does one pass over one part of a shared row. All parts have done the passes before it.
  void run_part(int64_t tile, std::size_t pass, int64_t part, const SharedRows& shared) {
    start_long_row(tile);
    for (const Pass earlier : passes().first(pass)) {
      interpreter_.start_reductions(earlier, size_);
      for (int64_t i = 0; i < shared.parts.parts(); ++i) {
        interpreter_.add_saved_reductions(earlier, size_, shared.saved_by(tile, i));
      }
    }
    if (pass == passes().size() - 1) return store(shared.parts[part]);
    reduce(passes()[pass], shared.parts[part]);
    interpreter_.save_reductions(passes()[pass], size_, shared.saved_by(tile, part));
  }

 private:
  std::span<const Pass> passes() const { return call_[map_.program.passes]; }

  void move_to_row(int64_t tile) {
    size_ = {tiling_.rows().tile, tiling_.columns().tile};
    move_to(tile, false, origins_);
  }

  void start_long_row(int64_t tile) {
    move_to_row(tile);
    for (std::size_t i = 0; i < cursors_.size(); ++i) row_origins_[i] = cursors_[i].offset;
  }

  // Moves from `origins` along the axes that are reduced, or along the others.
  void move_to(int64_t tile, bool reduced, const int64_t* origins) {
    for (std::size_t i = 0; i < cursors_.size(); ++i) cursors_[i].offset = origins[i];
    for (std::size_t index = tiling_.axes.size(); index-- > 0;) {
      const Axis& axis = tiling_.axes[index];
      if (axis.is_reduced != reduced || axis.size <= axis.tile) continue;
      const int64_t tiles = axis.tiles();
      const int64_t position = tile % tiles * axis.tile;
      tile /= tiles;
      for (std::size_t i = 0; i < cursors_.size(); ++i) cursors_[i].offset += position * axis.strides[i];
      if (&axis == &tiling_.rows()) size_.rows = std::min(axis.tile, axis.size - position);
      if (&axis == &tiling_.columns()) size_.columns = std::min(axis.tile, axis.size - position);
    }
  }

  void run_in_row(Pass pass, int64_t tile) {
    move_to(tile, true, row_origins_);
    interpreter_.run(pass, size_);
  }

  void reduce(Pass pass, Range tiles) {
    constexpr int64_t kTilesPerBank = 256;
    interpreter_.start_reductions(pass, size_);
    for (int64_t first = tiles.first; first < tiles.end(); first += kTilesPerBank) {
      const int64_t end = std::min(first + kTilesPerBank, tiles.end());
      for (int64_t i = first; i < end; ++i) run_in_row(pass, i);
      if (tiles.size > kTilesPerBank) {
        interpreter_.bank_reductions(pass, size_, first == tiles.first, end == tiles.end());
      }
    }
  }

  void store(Range tiles) {
    if (map_.one_per_row == 0) {
      for (int64_t i = tiles.first; i < tiles.end(); ++i) run_in_row(passes().back(), i);
    } else if (tiles.first == 0) {
      // The row may be empty, so this cannot be left to its first tile.
      for (std::size_t i = 0; i < cursors_.size(); ++i) cursors_[i].offset = row_origins_[i];
      interpreter_.run(passes().back(), tiling_.reduced(size_));
    }
  }

  const KernelFloatMode mode_{Subnormals::kept};
  const Call& call_;
  const MapConfig& map_;
  const Tiling& tiling_;
  int64_t tiles_per_row_;
  std::span<Cursor> cursors_;
  int64_t* origins_;
  int64_t* row_origins_;
  Interpreter interpreter_;
  TileSize size_{};
};

void run_shared_rows(const Call& call, const MapConfig& map, const Tiling& tiling, int64_t work,
                     Scratch& scratch) {
  const int64_t rows = tiling.tiles(false);
  const Split parts(tiling.tiles(true), call.team().threads());
  const int64_t bytes =
      Interpreter::saved_bytes(map.program, tiling.reduced({tiling.rows().tile, tiling.columns().tile}));
  const SharedRows shared{parts, scratch.take<std::byte>(rows * parts.parts() * bytes), bytes};
  for (int pass = 0; pass < map.program.passes.count; ++pass) {
    const bool stores_once = map.one_per_row != 0 && pass == map.program.passes.count - 1;
    call.team().run(stores_once ? rows : rows * parts.parts(), stores_once ? 0 : work, [&](Tasks& tasks) {
      Scratch own;
      MapWalker walker(call, map, tiling, own);
      while (const auto task = tasks.next()) walker.run_part(*task % rows, pass, *task / rows, shared);
    });
  }
}

}  // namespace

void run_map(const Call& call) {
  const auto& map = call.config<MapConfig>();
  Scratch scratch;
  const Tiling tiling = choose_tiling(call, map, scratch);
  int64_t elements = 1;
  for (const Axis& axis : tiling.axes) elements *= axis.size;

  const int64_t work = vectors_in(elements) * map.program.cost;
  const int64_t threads = call.team().threads();
  if (threads > 1 && tiling.tiles(false) < 4 * threads && tiling.tiles(true) >= 8 * threads) {
    return run_shared_rows(call, map, tiling, work, scratch);
  }

  const int element_bytes = call[map.program.code].back().element_bytes;
  const std::optional<Repetition> repetition =
      elements > 0 ? find_repetition(tiling, map, element_bytes) : std::nullopt;
  const int64_t blocks = repetition ? tiling.tiles(false) / (repetition->times * repetition->tiles) : 0;
  const bool copies = repetition && blocks >= 2 * threads;
  call.team().run(copies ? blocks : tiling.tiles(false), work, [&](Tasks& tasks) {
    Scratch own;
    MapWalker walker(call, map, tiling, own);
    while (const auto task = tasks.next())
      copies ? walker.run_repeated(*task, *repetition, element_bytes) : walker.run(*task);
  });
}

}  // namespace ingot::cpu
