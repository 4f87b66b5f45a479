#include <algorithm>

#include "cpu/run/kernels.h"
#include "cpu/run/tiling.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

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
    size_ = {tiling_.rows().tile, tiling_.columns().tile};
    move_to(tile, false, origins_);
    if (tiles_per_row_ == 1) {
      if (map_.reduced_axes.count > 0) interpreter_.start_reductions(map_.program.whole, size_);
      interpreter_.run(map_.program.whole, size_);
      return;
    }

    for (std::size_t i = 0; i < cursors_.size(); ++i) row_origins_[i] = cursors_[i].offset;
    const std::span<const Pass> passes = call_[map_.program.passes];
    for (const Pass pass : passes.first(passes.size() - 1)) reduce_row(pass);
    if (map_.one_per_row != 0) {
      store_once(passes.back());
    } else {
      for (int64_t i = 0; i < tiles_per_row_; ++i) run_in_row(passes.back(), i);
    }
  }

 private:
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

  void reduce_row(Pass pass) {
    constexpr int64_t kTilesPerBank = 256;
    interpreter_.start_reductions(pass, size_);
    for (int64_t first = 0; first < tiles_per_row_; first += kTilesPerBank) {
      const int64_t end = std::min(first + kTilesPerBank, tiles_per_row_);
      for (int64_t i = first; i < end; ++i) run_in_row(pass, i);
      if (tiles_per_row_ > kTilesPerBank) {
        interpreter_.bank_reductions(pass, size_, first == 0, end == tiles_per_row_);
      }
    }
  }

  // The row may be empty, so this cannot be left to its first tile.
  void store_once(Pass pass) {
    for (std::size_t i = 0; i < cursors_.size(); ++i) cursors_[i].offset = row_origins_[i];
    interpreter_.run(
        pass, {tiling_.rows().is_reduced ? 1 : size_.rows, tiling_.columns().is_reduced ? 1 : size_.columns});
  }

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

}  // namespace

void run_map(const Call& call) {
  const auto& map = call.config<MapConfig>();
  Scratch scratch;
  const Tiling tiling = choose_tiling(call, map, scratch);
  int64_t elements = 1;
  for (const Axis& axis : tiling.axes) elements *= axis.size;

  call.team().run(tiling.tiles(false), vectors_in(elements) * map.program.cost, [&](Tasks& tasks) {
    Scratch own;
    MapWalker walker(call, map, tiling, own);
    while (const auto tile = tasks.next()) walker.run(*tile);
  });
}

}  // namespace ingot::cpu
