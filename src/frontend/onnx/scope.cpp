#include "frontend/onnx/scope.h"
#include "frontend/onnx/packed_initializer.h"

#include "base/limits.h"
#include "frontend/onnx/call.h"
#include "frontend/onnx/format/additions.h"
#include "frontend/onnx/operators.h"
#include "frontend/onnx/shape_values.h"
#include "ingot/text.h"
#include "ir/folding_budget.h"
#include "ir/shorten.h"

namespace ingot::onnx {
namespace {

// About what a name, an attribute or a scope costs beside its contents.
constexpr std::int64_t kBytesPerEntry = 64;
constexpr std::int64_t kBytesPerPart = sizeof(Sequence::Part);

std::int64_t bytes_in(const Names& names) {
  std::int64_t bytes = 0;
  for (const std::string_view name : names) bytes += kBytesPerEntry + std::ssize(name);
  return bytes;
}

std::int64_t bytes_in(const AttributeProto& attribute) {
  const std::int64_t numbers = std::ssize(attribute.integers) + std::ssize(attribute.reals);
  return kBytesPerEntry + numbers * std::int64_t{sizeof(double)} + bytes_in(attribute.texts) +
         (attribute.tensor ? unpacked_bytes_of(*attribute.tensor) : 0);
}

}  // namespace

Item Item::mapped(const std::function<Value(Value)>& replace) const {
  Item item = *this;
  if (tensor) item.tensor = replace(tensor);
  if (item.sequence) {
    for (Sequence::Part& part : item.sequence->parts) part.value = replace(part.value);
  }
  return item;
}

Scope::Scope(Import& import, Graph& graph) : import_(&import), graph_(&graph), opsets_(&import.model.opsets) {
  graph.folding().set_stored_bytes(import.stored_bytes);
}

Scope Scope::nested() {
  if (depth_ == limits::kNesting)
    fail(Code::bad_model, "graphs and functions are nested more than {} deep", limits::kNesting);
  Scope scope(*import_, *graph_);
  scope.opsets_ = opsets_;
  scope.caller_attributes_ = caller_attributes_;
  scope.label_prefix_ = label_prefix_;
  scope.depth_ = depth_ + 1;
  scope.iterations_ = iterations_;
  scope.parent_ = this;
  return scope;
}

Scope Scope::nested(Graph& graph, Capture capture, std::optional<Dim> iteration) {
  Scope scope = nested();
  if (iteration) scope.iterations_.push_back(*iteration);
  scope.graph_ = &graph;
  scope.capture_ = std::move(capture);
  return scope;
}

int Scope::opset(std::string_view domain) const {
  for (const Opsets* opsets : {opsets_, &import_->model.opsets}) {
    if (const auto found = opsets->find(domain); found != opsets->end()) return found->second;
  }
  if (domain.empty()) fail(Code::bad_model, "the model does not say which ONNX opset it uses");
  return 1;
}

bool Scope::decide(const Dim& condition, std::string_view what) {
  if (condition.is_constant()) return condition != 0;
  const std::int64_t value = condition.evaluate([&](const Symbol& symbol) {
    const auto found = import_->input_sizes.find(symbol.id);
    if (found != import_->input_sizes.end()) return found->second;
    throw NotConstant(dim_scalar(*graph_, condition),
                      fmt::format("{} must be known when the engine is built", what));
  });
  import_->assumed.push_back(is_equal(condition, value));
  return value != 0;
}

Attributes Scope::attributes_of(const NodeProto& node) const {
  Attributes attributes;
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      attributes[attribute.name] = &attribute;
    } else if (const auto found = caller_attributes_.find(attribute.reference);
               found != caller_attributes_.end()) {
      attributes[attribute.name] = found->second;
    }
  }
  return attributes;
}

void Scope::define(std::string_view name, Item item) {
  if (import_->options.names_tensors && item.tensor && !item.tensor.is_constant())
    graph_->tensors.push_back({label_prefix_ + std::string(name), item.tensor});
  items_[name] = std::move(item);
}

const Item& Scope::find(std::string_view name) {
  if (const auto found = items_.find(name); found != items_.end()) return found->second;
  if (const auto found = initializers_.find(name); found != initializers_.end()) {
    return items_[name] = import_initializer(*found->second);
  }
  if (parent_ == nullptr) fail(Code::bad_model, "nothing in the model makes '{}'", name);
  const Item& outer = parent_->find(name);
  return capture_ ? items_[name] = outer.mapped(capture_) : outer;
}

std::optional<std::int64_t> Scope::rows_read(std::size_t output) {
  if (node_ == nullptr || output >= node_->outputs.size()) return std::nullopt;
  if (!readers_) {
    readers_.emplace(*source_, [this](std::string_view name) -> std::optional<Sizes> {
      const Value value = initializers_.contains(name) ? find(name).tensor : Value();
      if (!value || !value.is_constant() || !is_integer(value.dtype()) || value.shape() != Dims{1})
        return std::nullopt;
      return constant_array(value, "an initializer").integers();
    });
  }
  const auto read = readers_->rows_read(node_->outputs[output]);
  if (const auto* first = std::get_if<Readers::FirstRows>(&read)) return first->count;
  const auto* result = std::get_if<Readers::AsOutput>(&read);
  const bool is_branch =
      parent_ != nullptr && parent_->node_ != nullptr && parent_->node_->operator_name() == "If";
  return result != nullptr && is_branch ? parent_->rows_read(result->index) : std::nullopt;
}

Value Scope::import_initializer(const TensorProto& tensor) {
  count_bytes(unpacked_bytes_of(tensor));
  if (depth_ > 0) return constant(*graph_, elements_of(tensor));
  std::string name(tensor.name);
  const auto given = import_->options.initializers.find(name);
  if (given == import_->options.initializers.end()) {
    const Value packed = import_packed(*graph_, name, tensor.shape, import_->options.initializers);
    return packed ? cast(packed, dtype_of(tensor.data_type, name))
                  : constant(*graph_, elements_of(tensor), std::move(name));
  }
  if (given->second.shape != tensor.shape) {
    fail(Code::bad_shape, "initializer '{}' has shape {}, but was given elements of shape {}", name,
         bracketed(tensor.shape), bracketed(given->second.shape));
  }
  const DType dtype = dtype_of(tensor.data_type, name);
  return constant(*graph_, given->second.converted(dtype), std::move(name));
}

Items Scope::run(const GraphProto& graph) {
  // An unrolled loop's body may have no nodes.
  if (graph.nodes.empty()) check_node_count(++import_->nodes_imported);
  count_bytes(kBytesPerEntry *
              (std::ssize(graph.initializers) + std::ssize(graph.inputs) + std::ssize(graph.outputs)));
  for (const TensorProto& tensor : graph.initializers) initializers_[tensor.name] = &tensor;
  const std::vector<int> origins = graph_->current_origins;
  source_ = &graph;
  readers_.reset();
  for (const NodeProto& node : graph.nodes) {
    node_ = &node;
    import_node(node);
  }
  node_ = nullptr;
  graph_->current_origins = origins;
  Items outputs;
  for (const ValueInfoProto& output : graph.outputs) outputs.push_back(find(output.name));
  return outputs;
}

Items Scope::run(const GraphProto& graph, const Items& arguments) {
  // Old models list their initializers among the inputs, last.
  if (arguments.size() > graph.inputs.size() ||
      arguments.size() + graph.initializers.size() < graph.inputs.size()) {
    fail(Code::bad_model, "its graph takes {} inputs, but is given {}", graph.inputs.size(),
         arguments.size());
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) define(graph.inputs[i].name, arguments[i]);
  return run(graph);
}

Items Scope::apply(const NodeProto& node, const Items& inputs, const Opsets& opsets) {
  Scope scope = nested();
  scope.opsets_ = &opsets;
  for (std::size_t i = 0; i < inputs.size(); ++i) scope.items_[node.inputs[i]] = inputs[i];
  return Call(scope, node).lower();
}

Items Scope::call_function(const FunctionProto& function, const NodeProto& node) {
  Scope scope = nested();
  scope.parent_ = nullptr;
  scope.opsets_ = &function.opsets;
  if (node.domain != kWrapperDomain) scope.label_prefix_ += node.label() + "/";
  scope.caller_attributes_ = attributes_of(node);
  for (const AttributeProto& attribute : function.defaults)
    scope.caller_attributes_.emplace(attribute.name, &attribute);
  Items arguments;
  for (const std::string_view name : node.inputs) arguments.push_back(name.empty() ? Item() : find(name));
  if (arguments.size() < function.body.inputs.size()) arguments.resize(function.body.inputs.size());
  return scope.run(function.body, arguments);
}

void Scope::count_bytes(std::int64_t bytes) {
  import_->bytes_imported += bytes;
  check_unpacked_bytes(import_->bytes_imported, import_->stored_bytes);
}

// Loops are imported several times over, which `check_size` cannot foresee.
void Scope::count_node(const NodeProto& node) {
  check_node_count(++import_->nodes_imported);
  if (graph_->nodes_made() > limits::kPrimitives) {
    fail(Code::unsupported, "the model expands to more than {} primitives, which is the limit",
         limits::kPrimitives);
  }
  count_bytes(std::ssize(label_prefix_) + std::ssize(node.name) + bytes_in(node.inputs) +
              bytes_in(node.outputs));
  for (const auto& [name, attribute] : attributes_of(node)) count_bytes(bytes_in(*attribute));
}

void Scope::import_node(const NodeProto& node) {
  const std::string label = label_prefix_ + node.label();
  const auto describe = [&](const Error& error) {
    return fmt::format("node '{}' ({}): {}", printable(label), printable(node.op_type), error.what());
  };
  try {
    count_node(node);
    graph_->current_origins = {graph_->declare_origin(label)};
    const FunctionProto* function = import_->model.function_of(node);
    Items results = function != nullptr ? call_function(*function, node) : Call(*this, node).lower();
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= results.size())
        fail(Code::unsupported, "its output {}, '{}', is not supported", i, node.outputs[i]);
      if (Value& tensor = results[i].tensor) {
        check_shape(tensor.shape(), "its output");
        tensor = shortened(tensor);
      }
      if (results[i].sequence) count_bytes(std::ssize(results[i].sequence->parts) * kBytesPerPart);
      define(node.outputs[i], std::move(results[i]));
    }
  } catch (const NotConstant& error) {
    throw NotConstant(error.value, describe(error));
  } catch (const Error& error) {
    throw Error(error.code(), describe(error));
  }
}

}  // namespace ingot::onnx
