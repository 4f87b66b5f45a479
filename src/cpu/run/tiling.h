// How a Map's iteration space is cut into tiles. It is decided for each run, from the actual sizes and
// strides.
#pragma once

#include "cpu/run/interpreter.h"
#include "cpu/run/launches.h"

namespace ingot::cpu {

struct Axis {
  std::int64_t size;
  const std::int64_t* strides;  // One for each operand.
  bool is_reduced;
  std::int64_t tile;  // How many of its elements a tile takes.

  std::int64_t tiles() const { return tile == 1 ? size : ceil_div(size, tile); }
};

struct Tiling {
  // Outermost first, and merged where they nest. The last two are the tile's rows and columns.
  std::span<Axis> axes;

  const Axis& rows() const { return axes[axes.size() - 2]; }
  const Axis& columns() const { return axes.back(); }
  // What is left of a tile once it is reduced.
  TileSize reduced(TileSize size) const {
    return {rows().is_reduced ? 1 : size.rows, columns().is_reduced ? 1 : size.columns};
  }
  // The count of tiles along the axes that are reduced, or along the others.
  std::int64_t tiles(bool reduced) const;
};

Tiling choose_tiling(const Call& call, const MapConfig& map, Scratch& scratch);

}  // namespace ingot::cpu
