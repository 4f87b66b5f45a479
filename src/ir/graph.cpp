#include "ir/graph.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "base/interrupt.h"
#include "ir/evaluate.h"
#include "ir/fold.h"
#include "ir/folding_budget.h"
#include "ir/ops/map.h"
#include "ir/ops/sources.h"
#include "ir/ops/views.h"
#include "shape/extent.h"

namespace ingot {
namespace {

std::string key_of(const Node& node) {
  std::string key = fmt::format("{} {}", node.op->name(), node.op->attributes());
  for (const Value input : node.inputs) key += fmt::format(" %{}.{}", input.node->id, input.index);
  return key;
}

// What an operator computes on its way may be larger than its result. Its elements must still be countable,
// but for those of a view, such as a gather's table.
void check_extents(const Node& node) {
  constexpr std::int64_t kMostCountable = std::int64_t{1} << 59;
  const auto is_negative = [](const Dim& size) { return size.is_constant() && size.value() < 0; };
  for (const Type& type : node.types) {
    const bool is_too_large = room_left_by(type.shape, kMostCountable) == 0 && !node.is(Form::view);
    if (is_too_large || std::ranges::any_of(type.shape, is_negative))
      fail(Code::bad_shape, "no tensor can have the shape {}", bracketed(type.shape));
  }
}

void classify(Node& node) {
  const auto has_constant_shape = [](const Type& type) { return all_constant(type.shape); };
  node.constant = !node.op->varies() && std::all_of(node.types.begin(), node.types.end(), has_constant_shape);
  const auto* stored = node.as<Constant>();
  node.generated = stored != nullptr
                       ? stored->array.count() == 1
                       : node.as<Iota>() || node.as<DimTensor>() || node.as<View>() || node.as<Map>();
  for (const Value input : node.inputs) {
    node.constant = node.constant && input.node->constant;
    node.generated = node.generated && input.node->generated;
  }
}

// `meet` says whether it is asked of a node for the first time.
template <class Meet>
std::vector<const Node*> in_order_of_use(std::span<const Node* const> roots, Meet meet) {
  std::vector<const Node*> order;
  std::vector<std::pair<const Node*, size_t>> stack;  // A node, and its next input. Chains can be long.
  for (const Node* root : roots) {
    if (meet(root)) stack.emplace_back(root, 0);
    while (!stack.empty()) {
      auto& [node, next] = stack.back();
      if (next == node->inputs.size()) {
        order.push_back(node);
        stack.pop_back();
      } else if (const Node* input = node->inputs[next++].node; meet(input)) {
        stack.emplace_back(input, 0);
      }
    }
  }
  return order;
}

}  // namespace

std::string to_string(const Type& type) { return to_string(type.dtype) + bracketed(type.shape); }

Sizes Evaluation::output_shape(int output) const { return evaluate(node.types[output].shape, symbols); }

Array Evaluation::allocate_output(int output) const {
  return Array::allocate(node.types[output].dtype, output_shape(output));
}

Arrays Op::evaluate(const Evaluation& evaluation) const {
  const std::shared_ptr<Graph> body = evaluation.node.graph->nested();
  Values arguments;
  for (size_t i = 0; i < evaluation.inputs.size(); ++i) {
    arguments.push_back(body->add_input({}, {evaluation.inputs[i].dtype, evaluation.node.inputs[i].shape()}));
  }
  for (const Value result : expand(arguments)) body->add_output({}, result);
  if (evaluation.node.constant) body->folding().spend(body->nodes());
  return evaluate_nested(*body, evaluation.inputs, evaluation.symbols);
}

Values Node::outputs() const {
  Values values;
  for (size_t i = 0; i < types.size(); ++i) values.push_back(output(static_cast<int>(i)));
  return values;
}

std::optional<OperandAxes> along_all_but(int mixed, const Node& node, int axis) {
  if (axis == mixed) return std::nullopt;
  return OperandAxes(node.inputs.size(), axis);
}

std::optional<OperandAxes> along_batch(const Node& node, int axis) {
  if (axis != 0) return std::nullopt;
  OperandAxes axes(node.inputs.size(), kWhole);
  axes[0] = 0;
  return axes;
}

struct Graph::Shared {
  SymbolTable symbols;
  FoldingBudget folding;
  std::atomic<std::int64_t> nodes_made = 0;  // Weights are packed on many threads, which expand composites.
  std::deque<std::string> origin_names;
  std::vector<std::string> faults;
};

Graph::Graph() : shared_(std::make_shared<Shared>()) {}
Graph::~Graph() = default;

std::shared_ptr<Graph> Graph::nested() const {
  auto graph = std::make_shared<Graph>();
  graph->shared_ = shared_;
  graph->current_origins = current_origins;
  return graph;
}

SymbolTable& Graph::symbols() const { return shared_->symbols; }
FoldingBudget& Graph::folding() const { return shared_->folding; }
std::int64_t Graph::nodes_made() const { return shared_->nodes_made; }

Value Graph::add_input(std::string name, Type type) {
  const Value value = emit(Input(static_cast<int>(inputs.size()), std::move(type)), {});
  inputs.push_back({std::move(name), value});
  return value;
}

void Graph::add_output(std::string name, Value value) {
  INGOT_ASSERT(value && &value.graph() == this);
  outputs.push_back({std::move(name), value});
}

Values Graph::add(std::shared_ptr<const Op> op, Values node_inputs) {
  Interrupts::check();
  for (const Value input : node_inputs) INGOT_ASSERT(input && &input.graph() == this);
  Node node{.graph = this, .op = std::move(op), .inputs = std::move(node_inputs), .origins = current_origins};
  node.types = node.op->infer(node.inputs);
  node.traits = node.op->traits();
  check_extents(node);
  classify(node);
  ++shared_->nodes_made;

  if (node.is(Form::host)) {
    node.id = node_count();
    controls.push_back(&pool_.emplace_back(std::move(node)));
    return controls.back()->outputs();
  }
  std::string key = key_of(node);
  if (const auto found = by_key_.find(key); found != by_key_.end()) return found->second->outputs();
  if (node.types.size() == 1 && !node.inputs.empty()) {
    if (const Value simpler = apply_identities(node)) return {simpler};
    if (const Value folded = fold_small_tensor(node)) return {folded};
  }
  node.id = node_count();
  return by_key_.emplace(std::move(key), &pool_.emplace_back(std::move(node))).first->second->outputs();
}

void Graph::require(const Dim& holds, std::string message, Dims values) {
  if (provably(holds)) return;
  if (holds == 0) fail(Code::bad_shape, "{}", filled_in(message, values));
  if (!required_.insert(to_string(holds)).second) return;
  requirements.push_back({holds, std::move(message), std::move(values), current_origins});
}

std::vector<const Node*> Graph::nodes() const {
  std::vector<const Node*> roots;
  for (const NamedValue& input : inputs) roots.push_back(input.value.node);
  roots.insert(roots.end(), controls.begin(), controls.end());
  for (const NamedValue& output : outputs) roots.push_back(output.value.node);
  // Every pass asks, and a set of a large graph's nodes would not fit the processor's caches.
  std::vector<bool> seen(node_count());
  return in_order_of_use(roots, [&](const Node* node) {
    const bool is_new = !seen[node->id];
    seen[node->id] = true;
    return is_new;
  });
}

int Graph::declare_origin(std::string name) {
  shared_->origin_names.push_back(std::move(name));
  return static_cast<int>(shared_->origin_names.size()) - 1;
}

const std::string& Graph::origin_name(int origin) const { return shared_->origin_names[origin]; }

bool Graph::has_origin(const std::string& name) const {
  return std::find(shared_->origin_names.begin(), shared_->origin_names.end(), name) !=
         shared_->origin_names.end();
}

int Graph::declare_fault(const std::string& message, const Values& operands) {
  std::string key = message;
  for (const Value operand : operands) key += fmt::format(" %{}.{}", operand.node->id, operand.index);
  const auto next = static_cast<int>(shared_->faults.size());
  const int number =
      operands.empty() ? next : declared_faults_.try_emplace(std::move(key), next).first->second;
  if (number == next) shared_->faults.push_back(message_of({.message = message, .origins = current_origins}));
  return number;
}

const std::vector<std::string>& Graph::faults() const { return shared_->faults; }

std::string Graph::message_of(const Requirement& requirement) const {
  if (requirement.origins.empty()) return requirement.message;
  return fmt::format("at node '{}': {}", origin_name(requirement.origins.front()), requirement.message);
}

std::vector<const Node*> nodes_behind(std::span<const Node* const> roots) {
  std::unordered_set<const Node*> seen;
  return in_order_of_use(roots, [&](const Node* node) { return seen.insert(node).second; });
}

}  // namespace ingot
