#include "ir/evaluate.h"

#include "base/error.h"
#include "base/interrupt.h"
#include "ir/folding_budget.h"
#include "ir/ops/control.h"
#include "ir/ops/sources.h"

namespace ingot {
namespace {

// Runs nodes in order, and lets go of each result after its last use.
class Interpreter {
 public:
  Interpreter(std::span<const Node* const> nodes, const Values& kept, std::vector<std::int64_t>& symbols)
      : symbols_(symbols) {
    for (const Node* node : nodes) {
      for (const Value input : node->inputs) ++uses_left_[input.node];
    }
    for (const Value value : kept) ++uses_left_[value.node];
  }

  const Arrays& run(const Node& node, const Arrays& graph_inputs) {
    Interrupts::check();
    if (const auto* input = node.as<Input>()) return results_[&node] = {graph_inputs[input->position]};
    Arrays arguments;
    for (const Value input : node.inputs) {
      arguments.push_back(result(input));
      if (--uses_left_[input.node] == 0) results_.erase(input.node);
    }
    return results_[&node] = node.op->evaluate({node, arguments, symbols_});
  }

  const Array& result(Value value) const { return results_.at(value.node)[value.index]; }

 private:
  std::vector<std::int64_t>& symbols_;
  std::unordered_map<const Node*, int> uses_left_;
  std::unordered_map<const Node*, Arrays> results_;
};

void check(const Graph& graph, const Requirement& requirement, std::span<const std::int64_t> symbols) {
  if (requirement.holds.evaluate(symbols) != 0) return;
  Graph().require(0, graph.message_of(requirement), to_dims(evaluate(requirement.values, symbols)));
}

Arrays run(const Graph& graph, const Arrays& inputs, std::vector<std::int64_t>& symbols,
           const NodeObserver& observe) {
  symbols.resize(graph.symbols().size());
  const std::vector<int> ready_after = controls_before_requirements(graph);
  int controls_run = 0;
  const auto check_requirements = [&] {
    for (size_t i = 0; i < ready_after.size(); ++i) {
      if (ready_after[i] == controls_run) check(graph, graph.requirements[i], symbols);
    }
  };

  Values outputs;
  for (const NamedValue& output : graph.outputs) outputs.push_back(output.value);
  const std::vector<const Node*> nodes = graph.nodes();
  Interpreter interpreter(nodes, outputs, symbols);
  check_requirements();
  for (const Node* node : nodes) {
    const Arrays& results = interpreter.run(*node, inputs);
    if (observe) observe(*node, results);
    if (!node->is(Form::host)) continue;
    ++controls_run;
    check_requirements();
  }

  Arrays results;
  for (const Value output : outputs) results.push_back(interpreter.result(output).dense());
  return results;
}

}  // namespace

Arrays evaluate(const Graph& graph, const Arrays& inputs, const NodeObserver& observe) {
  if (inputs.size() != graph.inputs.size()) {
    fail(Code::bad_argument, "the model takes {} inputs, but {} were given", graph.inputs.size(),
         inputs.size());
  }
  std::vector<std::int64_t> symbols(graph.symbols().size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value input = graph.inputs[i].value;
    for (int axis = 0; axis < std::min(input.rank(), inputs[i].rank()); ++axis) {
      if (const Symbol* symbol = input.dim(axis).as_symbol()) symbols[symbol->id] = inputs[i].shape[axis];
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [name, input] = graph.inputs[i];
    if (inputs[i].dtype == input.dtype() && inputs[i].shape == evaluate(input.shape(), symbols)) continue;
    fail(inputs[i].dtype == input.dtype() ? Code::bad_shape : Code::bad_type,
         "input '{}' is {}{}, but the model takes {}", name, inputs[i].dtype, bracketed(inputs[i].shape),
         input.type());
  }
  return run(graph, inputs, symbols, observe);
}

Arrays evaluate_nested(const Graph& graph, const Arrays& inputs, std::vector<std::int64_t>& symbols) {
  return run(graph, inputs, symbols, {});
}

Array evaluate_constant(Value value) {
  INGOT_ASSERT(value.is_constant());
  if (const auto* stored = producer<Constant>(value)) return stored->array;
  const std::vector<const Node*> nodes = nodes_behind(std::span(&value.node, 1));
  value.graph().folding().spend(nodes);
  std::vector<std::int64_t> no_symbols;
  Interpreter interpreter(nodes, {value}, no_symbols);
  for (const Node* node : nodes) interpreter.run(*node, {});
  return interpreter.result(value);
}

}  // namespace ingot
