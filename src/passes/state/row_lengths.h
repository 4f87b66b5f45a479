// Gives each row of a batch its own value of some symbols, as if it ran alone.
//
// Where such a symbol is a size, it stays, and now stands for a bound on all rows: a tensor has room for the
// longest, and what lies beyond a row's own size means nothing. Where it is a number, it becomes data.
#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <unordered_set>

#include "ir/graph.h"

namespace ingot {

class RowLengths {
 public:
  // The graph has an operation that cannot be restated so.
  struct Obstacle : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  // `rows` is the batch's symbol, or 1 if all rows are alike. `lengths` has an i64[rows] for each Symbol::id.
  RowLengths(Graph& graph, Dim rows, std::map<int, Value> lengths);

  // A Rule; see passes/rewrite.h.
  Values restate(const Node& node, const Values& inputs);
  // Whether the old value now has a further first axis, since it differs by row but had no batch.
  bool is_lifted(Value old) const { return lifted_.contains(old); }
  bool varies(const Dim& size) const;

 private:
  class Restatement;

  bool varies(const Dims& sizes) const;
  // i64[rows].
  Value by_row(const Dim& size);
  // -1 if it has none.
  int row_axis(const Dims& shape) const;

  Graph& graph_;
  Dim rows_;
  std::map<int, Value> symbols_;  // As data.
  std::unordered_set<int> lengths_;
  std::unordered_set<Value> lifted_;
};

}  // namespace ingot
