#include "ir/nested.h"

#include <algorithm>

#include "base/error.h"
#include "ir/build.h"
#include "ir/ops/sources.h"

namespace ingot {
namespace {

// Weights and shapes are made anew in a nested graph, so that they are still known there.
bool is_copied(Value value) { return value.is_constant() || producer<DimTensor>(value) != nullptr; }

Value copy_into(Graph& graph, Value value) {
  std::unordered_map<const Node*, Values> copies;
  const std::vector<int> origins = graph.current_origins;
  for (const Node* node : nodes_behind(std::span(&value.node, 1))) {
    Values inputs;
    for (const Value input : node->inputs) inputs.push_back(copies.at(input.node)[input.index]);
    graph.current_origins = node->origins;
    copies[node] = graph.add(node->op, std::move(inputs));
  }
  graph.current_origins = origins;
  return copies.at(value.node)[value.index];
}

bool mentions_symbol_from(const Dim& size, int first_symbol) {
  bool found = false;
  size.for_each_symbol([&](const Symbol& symbol) { found = found || symbol.id >= first_symbol; });
  return found;
}

Dim declare_like(Graph& graph, std::string name, const Dim& like) {
  const std::int64_t typical = std::max<std::int64_t>(like.typical(), 1);
  return graph.symbols().declare(std::move(name), {SizeHint{1, typical, typical}});
}

// A size of a result that only the run can tell.
Dim bind_size(Graph& graph, Nested& op, const Dim& like) {
  return op.binds.emplace_back(declare_like(graph, "result_size", like));
}

std::shared_ptr<Graph> nested_in(const Graph& outer) {
  std::shared_ptr<Graph> graph = outer.nested();
  graph->current_origins = outer.current_origins;
  return graph;
}

}  // namespace

IfBuilder::IfBuilder(Graph& outer, Dim condition)
    : outer_(outer), first_inner_symbol_(outer.symbols().size()) {
  op_.condition = std::move(condition);
  op_.then_graph = nested_in(outer);
  op_.else_graph = nested_in(outer);
}

Value IfBuilder::capture(Value value, bool taken) {
  if (is_copied(value)) return copy_into(branch(taken), value);
  const auto [entry, is_new] = positions_.emplace(value, static_cast<int>(inputs_.size()));
  if (is_new) {
    inputs_.push_back(value);
    for (const bool side : {true, false})
      branch(side).add_input(fmt::format("in{}", entry->second), value.type());
  }
  return branch(taken).inputs[entry->second].value;
}

Values IfBuilder::finish(const Values& then_results, const Values& else_results) {
  INGOT_ASSERT(then_results.size() == else_results.size());
  for (std::size_t i = 0; i < then_results.size(); ++i) {
    Type type = then_results[i].type();
    const Type& other = else_results[i].type();
    if (type.dtype != other.dtype || type.shape.size() != other.shape.size()) {
      fail(Code::bad_type, "one branch gives {} where the other gives {}", type, other);
    }
    for (std::size_t axis = 0; axis < type.shape.size(); ++axis) {
      Dim& size = type.shape[axis];
      if (size != other.shape[axis] || mentions_symbol_from(size, first_inner_symbol_)) {
        size = bind_size(outer_, op_, max(size, other.shape[axis]));
      }
    }
    op_.results.push_back(std::move(type));
    op_.then_graph->add_output(fmt::format("out{}", i), then_results[i]);
    op_.else_graph->add_output(fmt::format("out{}", i), else_results[i]);
  }
  return outer_.add(std::make_shared<const If>(op_), inputs_);
}

LoopBuilder::LoopBuilder(Graph& outer, const Dim& limit)
    : outer_(outer), first_inner_symbol_(outer.symbols().size()) {
  op_.body = nested_in(outer);
  op_.limit = max(limit, 0);
  op_.iteration = outer.symbols().declare("iteration", {SizeHint{0, 0, 0}});
}

void LoopBuilder::run_while(Value condition) {
  INGOT_ASSERT(inputs_.empty());
  op_.has_condition = true;
  carry(condition);
}

Value LoopBuilder::carry(Value initial, const std::vector<int>& changing_axes) {
  INGOT_ASSERT(inputs_.size() == op_.carried);
  Type type = initial.type();
  for (const int axis : changing_axes) {
    type.shape[axis] = op_.carried_sizes.emplace_back(declare_like(outer_, "carried_size", type.shape[axis]));
  }
  inputs_.push_back(initial);
  return body().add_input(fmt::format("carried{}", op_.carried++), std::move(type));
}

Value LoopBuilder::capture(Value value) {
  if (is_copied(value)) return copy_into(body(), value);
  Value& inner = captured_[value];
  if (!inner) {
    inner = body().add_input(fmt::format("in{}", inputs_.size()), value.type());
    inputs_.push_back(value);
  }
  return inner;
}

bool LoopBuilder::varies(const Dim& size) const { return mentions_symbol_from(size, first_inner_symbol_); }

Values LoopBuilder::finish(const Values& next, const Values& stacked) {
  INGOT_ASSERT(next.size() == op_.carried);
  const auto add_result = [&](Value value, Type type) {
    for (Dim& size : type.shape) {
      if (varies(size)) size = bind_size(outer_, op_, size);
    }
    body().add_output(fmt::format("out{}", op_.results.size()), value);
    op_.results.push_back(std::move(type));
  };
  for (int i = 0; i < op_.carried; ++i) {
    const Type& type = body().inputs[i].value.type();
    Value value = next[i];
    if (value.dtype() != type.dtype || value.rank() != type.shape.size()) {
      fail(Code::bad_type, "a value enters an iteration as {}, but leaves it as {}", type, value.type());
    }
    for (int axis = 0; axis < value.rank(); ++axis) {
      if (!varies(type.shape[axis])) value = expect_size(value, axis, type.shape[axis], "a carried value");
    }
    add_result(value, type);
  }
  // The count is the same for all of them, but each binds its own symbol.
  for (const Value value : stacked) {
    Type type = value.type();
    type.shape.insert(type.shape.begin(), op_.has_condition ? op_.iteration : op_.limit);
    add_result(value, std::move(type));
  }
  return outer_.add(std::make_shared<const Loop>(op_), inputs_);
}

}  // namespace ingot
