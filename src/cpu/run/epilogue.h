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
  Epilogue(const Call& call, const EpilogueConfig& config, Scratch& scratch);

  // It starts at the first matrix of the batch.
  void move_to_matrix(std::int64_t index);
  // For the matrix's first row and column.
  const Destination& destination() const { return destination_; }
  // Applies the rest to a block that a kernel has just written, while that is in the cache.
  void complete(Range rows, Range columns) {
    if (interpreter_) interpret(*interpreter_, rows, columns);
  }

 private:
  void interpret(Interpreter& interpreter, Range rows, Range columns);

  const Call& call_;
  const EpilogueConfig& config_;
  std::span<Cursor> cursors_;
  std::int64_t* origins_;
  Destination destination_;
  std::optional<Interpreter> interpreter_;
};

}  // namespace ingot::cpu
