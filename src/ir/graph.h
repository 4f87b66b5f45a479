// The graph: immutable nodes in a pool. A node is alive if an output depends on it, so a pass builds
// new nodes and points the outputs at them (passes/rewrite.h).
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/array.h"
#include "ir/traits.h"
#include "shape/dim.h"

namespace ingot {

class FoldingBudget;
class Graph;
struct Node;
struct Region;

struct Type {
  DType dtype = DType::f32;
  Dims shape;

  friend bool operator==(const Type&, const Type&) = default;
};

std::string to_string(const Type& type);

// One result of a node. Cheap to copy, and valid while its graph lives.
struct Value {
  const Node* node = nullptr;
  int index = 0;

  explicit operator bool() const { return node != nullptr; }
  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Dims& shape() const { return type().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  // A negative axis counts from the end.
  const Dim& dim(int axis) const { return shape()[axis < 0 ? axis + rank() : axis]; }
  Graph& graph() const;
  // Whether it can be computed while building.
  bool is_constant() const;

  friend bool operator==(const Value&, const Value&) = default;
};

using Values = std::vector<Value>;
using Arrays = std::vector<Array>;

// What the reference evaluator hands to an operation.
struct Evaluation {
  const Node& node;
  const Arrays& inputs;
  std::vector<std::int64_t>& symbols;  // By Symbol::id. An operation that binds a symbol writes it here.

  Sizes output_shape(int output = 0) const;
  Array allocate_output(int output = 0) const;
};

// For each operand of a node, one of its axes, or kWhole.
using OperandAxes = std::vector<int>;
constexpr int kWhole = -1;

// An operation with its attributes. A primitive has `evaluate`; a composite has `expand`, and may have
// `evaluate` too, where its body would be slow.
class Op {
 public:
  Op() = default;
  Op(const Op&) = default;
  Op& operator=(const Op&) = default;
  virtual ~Op() = default;

  virtual std::string_view name() const = 0;
  // Two operations with the same name and attributes compute the same thing.
  virtual std::string attributes() const { return {}; }
  virtual std::vector<Type> infer(const Values& inputs) const = 0;

  // Plain loops: folds constants, and is the reference for every kernel. By default, runs `expand`.
  virtual Arrays evaluate(const Evaluation& evaluation) const;
  // The same results from simpler operations. Empty for a primitive.
  virtual Values expand(const Values& /*inputs*/) const { return {}; }

  // Whether the results depend on something besides the inputs, such as a symbol in an attribute.
  virtual bool varies() const { return false; }

  virtual Traits traits() const { return {}; }
  virtual Role role(const Node& /*node*/, int /*operand*/) const { return Role::exact; }
  // The sizes in its attributes that the values of its results depend on.
  virtual Dims sizes_used() const { return {}; }
  // If a slice of the results along `axis` needs only the same slice of some operands, and the others whole:
  // the axes of those slices.
  virtual std::optional<OperandAxes> independent_along(const Node& /*node*/, int /*axis*/) const {
    return std::nullopt;
  }
  // Its cost, if it is a product.
  virtual Dim multiply_adds(const Node& /*node*/) const { return 0; }
  // If operand 1 is a layer's weights, their axis that counts the result's channels.
  virtual std::optional<int> filter_axis(const Node& /*node*/) const { return std::nullopt; }

  // The program that gives its results, if there is one, and the same operation with another.
  virtual const Region* region() const { return nullptr; }
  virtual std::shared_ptr<const Op> with_region(const Region& /*region*/) const { return nullptr; }
};

struct Node {
  Graph* graph = nullptr;
  int id = 0;  // Dense in its graph.
  std::shared_ptr<const Op> op;
  Values inputs;
  std::vector<Type> types;
  std::vector<int> origins;  // The source model's nodes that it stands for; see Graph::origin_name.
  Traits traits;
  bool constant = false;   // Depends on no input and no symbol.
  bool generated = false;  // Depends on no stored tensor: only on indices, sizes and literals.

  template <class T>
  const T* as() const {
    return dynamic_cast<const T*>(op.get());
  }
  bool is(Form form) const { return traits.form == form; }
  Role role(int operand) const { return op->role(*this, operand); }
  Value output(int index = 0) const { return {this, index}; }
  Values outputs() const;
};

// Two common answers to Op::independent_along. In the first, all operands have the result's axes, and the
// operation mixes their elements along `mixed` alone. In the second, operand 0 is a batch, along axis 0.
std::optional<OperandAxes> along_all_but(int mixed, const Node& node, int axis);
std::optional<OperandAxes> along_batch(const Node& node, int axis);

// The operation that makes `value`, if it is a T.
template <class T>
const T* producer(Value value) {
  return value.node->as<T>();
}

// A condition on sizes, checked when they are known. Each {} in the message takes one of `values`.
struct Requirement {
  Dim holds;
  std::string message;
  Dims values;
  std::vector<int> origins;
};

struct NamedValue {
  std::string name;
  Value value;
};

class Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // An empty graph for a branch or a loop body. It shares this one's symbols, origins and budget, but no
  // values.
  std::shared_ptr<Graph> nested() const;

  SymbolTable& symbols() const;
  FoldingBudget& folding() const;

  // A dimension that is a bare symbol, and not yet bound, is bound by the tensor that is fed.
  Value add_input(std::string name, Type type);
  void add_output(std::string name, Value value);

  // Adds a node, unless an equal one exists or the result is a small tensor known by now.
  Values add(std::shared_ptr<const Op> op, Values inputs);
  template <class T>
  Value emit(T op, Values inputs) {
    return add(std::make_shared<const T>(std::move(op)), std::move(inputs)).front();
  }

  // Fails at once, with Code::bad_shape, if `holds` is known to be false.
  void require(const Dim& holds, std::string message, Dims values = {});

  // The live nodes, each after its inputs and after the nodes that bind its symbols.
  std::vector<const Node*> nodes() const;
  // One more than the largest Node::id.
  int node_count() const { return static_cast<int>(pool_.size()); }

  // In all the graphs of the model, alive or not.
  std::int64_t nodes_made() const;

  int declare_origin(std::string name);
  const std::string& origin_name(int origin) const;
  bool has_origin(const std::string& name) const;
  // For ScalarOp::check. The two {} of the message take the offending value and its bound.
  // The same check of the same `operands` gets the same number, so that layers share it. It names the first.
  int declare_fault(const std::string& message, const Values& operands = {});
  const std::vector<std::string>& faults() const;
  // With the source node's name in front, if there is one.
  std::string message_of(const Requirement& requirement) const;

  std::vector<NamedValue> inputs;
  std::vector<NamedValue> outputs;
  // The source model's names for its tensors, for a calibration to refer to. They keep nothing alive.
  std::vector<NamedValue> tensors;
  std::vector<Requirement> requirements;
  // The control nodes, in the order in which they run. They are alive even if no output reads them,
  // since sizes may depend on them.
  std::vector<const Node*> controls;
  // Given to the nodes and requirements that are added.
  std::vector<int> current_origins;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
  std::deque<Node> pool_;
  std::unordered_map<std::string, Node*> by_key_;
  std::unordered_set<std::string> required_;
  std::unordered_map<std::string, int> declared_faults_;
};

// The nodes that `roots` depend on, each after its inputs.
std::vector<const Node*> nodes_behind(std::span<const Node* const> roots);

// One line for each live node. ir/text/parse.h reads it.
std::string to_string(const Graph& graph);

inline const Type& Value::type() const { return node->types[index]; }
inline Graph& Value::graph() const { return *node->graph; }
inline bool Value::is_constant() const { return node->constant; }

}  // namespace ingot

template <>
struct fmt::formatter<ingot::Type> : ingot::ToStringFormatter {};

template <>
struct std::hash<ingot::Value> {
  std::size_t operator()(const ingot::Value& value) const noexcept {
    return std::hash<const void*>()(value.node) + static_cast<std::size_t>(value.index);
  }
};
