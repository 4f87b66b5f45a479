#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/program.h"

namespace ingot {

// One result of a region: the value of an instruction, written to a tensor.
struct Store {
  int value = 0;
  DType dtype = DType::f32;
  // The value is the same along a row, and is stored once for it: the reduced axes have size 1. It then
  // depends only on reductions, and on loads that are broadcast along the row.
  bool one_per_row = false;
};

// A scalar program that runs for each point of some shape, and the results that it stores. The points that
// differ only along `reduced_axes` form a row, over which the program's reductions run.
struct Region {
  // Stores the last instruction.
  Region(Program program, DType dtype)
      : program(std::move(program)), stores{{this->program.result(), dtype}} {}
  Region(Program program, std::vector<Store> stores)
      : program(std::move(program)), stores(std::move(stores)) {}

  Program program;
  std::vector<Store> stores;      // One for each result.
  std::vector<int> reduced_axes;  // Ascending. Empty exactly if the program has no reduction.

  // Of the first result. Until the last passes there is no other.
  DType dtype() const { return stores.front().dtype; }
  bool one_per_row() const { return stores.front().one_per_row; }
  // For a region with one result, which becomes the new program's last instruction.
  void replace_program(Program replacement);

  std::vector<int> stored_values() const;
  // The inputs that a result which is stored once for a row reads outside the reductions.
  std::vector<int> inputs_by_row() const;

  // Checks the program against its inputs.
  std::vector<Type> result_types(const Dims& shape, std::span<const Value> inputs) const;
};

// "rows=[1] {$0: f32 = load 0; ...} store $3 as f16"
std::string to_string(const Region& region);

// The reference for a region.
Arrays evaluate_region(const Region& region, const Sizes& shape, std::span<const Array> inputs,
                       const Evaluation& evaluation);

}  // namespace ingot
