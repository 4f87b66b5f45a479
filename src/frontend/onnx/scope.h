// Imports the nodes of one ONNX graph, and knows what its names stand for.
#pragma once

#include <unordered_map>

#include "frontend/onnx/format/model.h"
#include "frontend/onnx/import.h"
#include "frontend/onnx/item.h"
#include "frontend/onnx/readers.h"
#include "frontend/onnx/size.h"

namespace ingot::onnx {

// What all the scopes of one import share.
struct Import {
  const Model& model;
  const ImportOptions& options;
  std::int64_t stored_bytes = stored_bytes_of(model, options);
  // So far, with what is imported again and again.
  std::int64_t nodes_imported = 0;
  std::int64_t bytes_imported = 0;
  // When importing for a feed: the sizes of its tensors, by Symbol::id, and the conditions that they decided.
  std::map<int, std::int64_t> input_sizes;
  Dims assumed;
};

using Attributes = std::map<std::string_view, const AttributeProto*>;

class Scope {
 public:
  // Brings a value of the enclosing scope's graph into this scope's.
  using Capture = std::function<Value(Value)>;

  // The main graph's.
  Scope(Import& import, Graph& graph);
  // For a nested ONNX graph that becomes part of the same graph, or of one nested in it.
  Scope nested();
  Scope nested(Graph& graph, Capture capture, std::optional<Dim> iteration = {});

  Graph& graph() const { return *graph_; }
  const ImportOptions& options() const { return import_->options; }
  int opset(std::string_view domain) const;
  // The counters of the loops around it.
  const Dims& iterations() const { return iterations_; }
  // Settles a condition while building, if need be by the sizes of the feed. Throws NotConstant.
  bool decide(const Dim& condition, std::string_view what);
  // The node's attributes, with those that refer to the calling node's filled in.
  Attributes attributes_of(const NodeProto& node) const;

  void define(std::string_view name, Item item);
  const Item& find(std::string_view name);
  // If the model reads only the first rows of this output of the node that is being imported: how many.
  std::optional<std::int64_t> rows_read(std::size_t output);

  // Imports the graph's initializers and nodes, and gives its outputs. Its inputs are defined already, or are
  // the `arguments`.
  Items run(const GraphProto& graph);
  Items run(const GraphProto& graph, const Items& arguments);
  // Lowers a node that is not the model's, on these inputs and in these opsets.
  Items apply(const NodeProto& node, const Items& inputs, const Opsets& opsets);

 private:
  Value import_initializer(const TensorProto& tensor);
  void import_node(const NodeProto& node);
  void count_bytes(std::int64_t bytes);
  void count_node(const NodeProto& node);
  Items call_function(const FunctionProto& function, const NodeProto& node);

  Import* import_;
  Graph* graph_;
  const Opsets* opsets_;
  Attributes caller_attributes_;
  std::string label_prefix_;  // Tells the nodes of a function's calls apart.
  int depth_ = 0;
  Dims iterations_;
  Scope* parent_ = nullptr;
  Capture capture_;
  const GraphProto* source_ = nullptr;  // These two are being imported.
  const NodeProto* node_ = nullptr;
  std::optional<Readers> readers_;  // Of `source_`.
  std::unordered_map<std::string_view, Item> items_;
  std::unordered_map<std::string_view, const TensorProto*> initializers_;
};

}  // namespace ingot::onnx
