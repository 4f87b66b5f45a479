#pragma once

#include <optional>

#include "cpu/kernels/destination.h"
#include "cpu/run/interpreter.h"
#include "cpu/run/launches.h"
#include "cpu/run/split.h"

namespace ingot::cpu {

// One thread's part in finishing the sums of a product; see EpilogueConfig.
class Epilogue {
 public:
  // A kernel whose sums may be staged gives the size of its largest block.
  Epilogue(const Call& call, const EpilogueConfig& config, Scratch& scratch, TileSize largest_block = {});

  // It starts at the first matrix of the batch.
  void move_to_matrix(std::int64_t index);
  // For the block that begins there.
  Destination destination(std::int64_t row, std::int64_t column) const {
    Destination place = destination_.at(row, column);
    if (staged_.data != nullptr) {
      place.data = staged_.row<float>(0);
      place.row_stride = staged_.row_stride;
    }
    return place;
  }
  // Applies the rest to a block that a kernel has just written, while that is in the cache.
  void complete(Range rows, Range columns) {
    if (interpreter_) interpret_block(rows, columns);
  }

 private:
  void interpret_block(Range rows, Range columns);
  // Rows of the current matrix. If their sums are staged, they begin at `staged_row`.
  void interpret(Interpreter& interpreter, Range rows, Range columns, std::int64_t staged_row);

  const Call& call_;
  const EpilogueConfig& config_;
  std::span<Cursor> cursors_;
  std::int64_t* origins_;
  Destination destination_;
  Tile staged_{};
  std::optional<Interpreter> interpreter_;
};

}  // namespace ingot::cpu
