// What passes are made of.
#pragma once

#include <functional>

#include "ir/graph.h"
#include "ir/ops/views.h"

namespace ingot {

// Gets an old node and its inputs as rewritten. Returns what replaces its results, or nothing to keep it.
using Rule = std::function<Values(const Node& node, const Values& inputs)>;

// Applies a rule to every live node, inputs first. New nodes inherit the origins of the one they replace.
void rewrite(Graph& graph, const Rule& rule);

// Adds a node's origins to those that new nodes get.
void inherit_origins(const Node& node);

// The value behind any reshapes and transpositions, which has the same elements.
Value rearranged_from(Value value);

// The chain's views, applied to the leading axes of another root.
Value apply_views(const ViewChain& chain, Value root, int trailing = 0);

// `value` has the shape of the chain's end; the result has its root's.
Value undo_views(const ViewChain& chain, Value value);
// How many of the views behind `value` strides cannot express, each of which costs a copy.
int copies_behind(Value value);

// False if its views repeat it along that axis.
bool varies_along(Value value, int axis);

struct Use {
  const Node* node = nullptr;  // Null for an output of the graph.
  int input = 0;
  Value value;  // What it reads: the value asked about, or a view of it.
};

// Who reads what, as of its construction.
class Uses {
 public:
  explicit Uses(const Graph& graph);

  std::span<const Use> direct(Value value) const;
  // The readers that are not views, of the value and of its views.
  const std::vector<Use>& through_views(Value value) const;
  // The one node that reads the value, through views, or null.
  const Node* sole_reader(Value value) const;

 private:
  const Graph* graph_;
  std::vector<Use> uses_;       // By the node that is read, then by its result.
  std::vector<size_t> starts_;  // Of each node's uses, by Node::id, and then their end.
  // Kept, since each of a value's many readers may ask.
  mutable std::unordered_map<Value, std::vector<Use>> readers_;
};

// By Node::id: the length of the longest path from an input.
std::vector<int> depths_of(const Graph& graph);

}  // namespace ingot
