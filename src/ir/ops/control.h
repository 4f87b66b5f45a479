// Operations at which the host decides something. Only these bind symbols after a run has begun.
#pragma once

#include "ir/graph.h"

namespace ingot {

// Binds one symbol to each element of an i64 tensor. It has no result.
struct ReadDims final : Op {
  explicit ReadDims(Dims symbols) : symbols(std::move(symbols)) {}
  Dims symbols;

  std::string_view name() const override { return "read_dims"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  bool varies() const override { return true; }
  Traits traits() const override { return {.form = Form::host, .layouts = Layouts::dense}; }
};

// The one that reads `source` already, or null. Only the latest controls are looked at.
const ReadDims* find_read_back(Value source);

// What If and Loop share. A nested graph gets all its tensors as inputs, but sees every outer symbol.
struct Nested : Op {
  // A size here is either an expression of outer symbols, or one of `binds`.
  std::vector<Type> results;
  // Fresh symbols that take their values from the results' actual sizes.
  Dims binds;

  std::vector<Type> infer(const Values& /*inputs*/) const override { return results; }
  bool varies() const override { return true; }
  Traits traits() const override { return {.form = Form::host, .layouts = Layouts::dense}; }
  virtual std::vector<std::shared_ptr<Graph>> graphs() const = 0;
};

// Runs one of two graphs on the node's inputs. Their results agree in type and rank.
struct If final : Nested {
  Dim condition;  // Non-zero takes `then_graph`.
  std::shared_ptr<Graph> then_graph;
  std::shared_ptr<Graph> else_graph;

  std::string_view name() const override { return "if"; }
  std::string attributes() const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  std::vector<std::shared_ptr<Graph>> graphs() const override { return {then_graph, else_graph}; }
};

// The node's inputs, and the body's, are the carried values and then those that stay the same. The
// body's outputs are the next carried values and then any others, which the node's results stack along
// a new first axis; after no iteration, their sizes in `binds` are 0.
struct Loop final : Nested {
  std::shared_ptr<Graph> body;
  int carried = 0;
  Dim limit;      // The most iterations.
  Dim iteration;  // The symbol that counts them, from 0, for the body.
  // The first carried value is one bool, and the loop goes on only while it is true.
  bool has_condition = false;
  // Symbols in the shapes of the body's carried inputs, bound anew for each iteration.
  Dims carried_sizes;

  std::string_view name() const override { return "loop"; }
  std::string attributes() const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  std::vector<std::shared_ptr<Graph>> graphs() const override { return {body}; }
};

// Of a node whose Form is `host`: the symbols that it binds, and the graphs that it runs.
const Dims& symbols_bound_by(const Node& control);
std::vector<std::shared_ptr<Graph>> graphs_run_by(const Node& control);

// For each of the graph's requirements, how many of its controls must have run before it can be checked.
std::vector<int> controls_before_requirements(const Graph& graph);

}  // namespace ingot
