// Builds If and Loop nodes, whose meaning is in ir/ops/control.h.
#pragma once

#include <optional>
#include <unordered_map>

#include "ir/graph.h"
#include "ir/ops/control.h"

namespace ingot {

class IfBuilder {
 public:
  IfBuilder(Graph& outer, Dim condition);

  Graph& branch(bool taken) const { return taken ? *op_.then_graph : *op_.else_graph; }
  // A value of the outer graph, for use in that branch.
  Value capture(Value value, bool taken);
  // Adds the node. The results agree in type and rank; a size on which they differ depends on the branch.
  Values finish(const Values& then_results, const Values& else_results);

 private:
  Graph& outer_;
  int first_inner_symbol_;
  If op_;
  Values inputs_;
  std::unordered_map<Value, int> positions_;
};

// Call `run_while`, `carry` and `capture` in that order.
class LoopBuilder {
 public:
  LoopBuilder(Graph& outer, const Dim& limit);

  Graph& body() const { return *op_.body; }
  const Dim& iteration() const { return op_.iteration; }

  // Carries a bool, and stops when it is false. Its next value comes first in `finish`.
  void run_while(Value condition);
  // The value at the start of an iteration. Its size may change along `changing_axes`.
  Value carry(Value initial, const std::vector<int>& changing_axes = {});
  // A value of the outer graph, for use in the body.
  Value capture(Value value);
  // Adds the node. Gives the last of each carried value, and then each of `stacked` for all iterations.
  Values finish(const Values& next, const Values& stacked);
  // Whether a size of the body may differ between iterations.
  bool varies(const Dim& size) const;

 private:
  Graph& outer_;
  int first_inner_symbol_;
  Loop op_;
  Values inputs_;
  std::unordered_map<Value, Value> captured_;
};

}  // namespace ingot
