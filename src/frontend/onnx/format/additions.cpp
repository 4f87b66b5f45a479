#include "frontend/onnx/format/additions.h"

#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "frontend/onnx/format/wire.h"
#include "frontend/writer/writer.h"

namespace ingot::onnx {
namespace {

// ONNX packs the types that are narrower than a byte, from the low bits up.
Bytes raw_elements(const Tensor& tensor) {
  const std::size_t count = Array::borrow(tensor.dtype, tensor.shape, tensor.data, nullptr).count();
  const std::size_t bits = tensor.dtype == DType::boolean ? 8 : bit_width(tensor.dtype);
  if (bits >= 8) return {{tensor.as<const char>(), count * size_of(tensor.dtype)}, tensor.owner};
  const auto packed = std::make_shared<std::string>((count * bits + 7) / 8, '\0');
  for (std::size_t i = 0; i < count; ++i) {
    const unsigned element = tensor.as<const std::uint8_t>()[i] & ((1U << bits) - 1);
    (*packed)[i * bits / 8] |= static_cast<char>(element << (i * bits % 8));
  }
  return {*packed, packed};
}

void put_constant(MessageWriter& parent, std::uint32_t number, std::string_view name, const Tensor& tensor) {
  put_tensor(parent, number, name, static_cast<int>(tensor.dtype), tensor.shape, raw_elements(tensor).view);
}

void put_declaration(MessageWriter& graph, std::uint32_t number, std::string_view name,
                     const TensorInfo& info) {
  put_value(graph, number, name,
            tensor_type(static_cast<int>(info.dtype), DeclaredShape{info.shape, info.axes}));
}

void put_nested(MessageWriter& attribute, const NestedGraph& nested);

void put_node(MessageWriter& parent, std::uint32_t number, const NetworkNode& node) {
  const auto [domain, op_type] = split_operator(node.op);
  MessageWriter message(parent, number);
  put_node_fields(message, domain, op_type, node.name, node.inputs, node.outputs);
  for (const auto& [name, value] : node.attributes) {
    MessageWriter attribute(message, field::node::attribute);
    put_attribute_fields(attribute, name, value);
    for (const Tensor& tensor : value.tensors) put_constant(attribute, field::attribute::tensor, "", tensor);
    if (value.graph) put_nested(attribute, *value.graph);
  }
}

void put_nested(MessageWriter& attribute, const NestedGraph& nested) {
  MessageWriter graph(attribute, field::attribute::graph);
  graph.bytes(field::graph::name, "nested");
  for (const NetworkNode& node : nested.nodes) put_node(graph, field::graph::node, node);
  for (const TensorInfo& input : nested.inputs)
    put_declaration(graph, field::graph::input, input.name, input);
  for (const std::string& output : nested.outputs) put_value(graph, field::graph::output, output);
}

bool removes(const NodeEdit& edit, const AttributeProto& attribute) {
  return std::ranges::count(edit.removed_attributes, attribute.name) > 0;
}

void put_edited(MessageWriter& graph, const NodeProto& node, const NodeEdit& edit) {
  if (edit.is_bypassed) {
    return put_node(graph, field::graph::node,
                    {"Identity", edit.inputs, {std::string(node.outputs.front())}, {}, node.label()});
  }
  MessageWriter message(graph, field::graph::node);
  for (const std::string& input : edit.inputs) message.bytes(field::node::input, input);
  Fields fields(node.message);
  std::size_t attribute = 0;
  for (const char* begin = fields.position(); fields.next(); begin = fields.position()) {
    const bool is_dropped =
        fields.number() == field::node::input ||
        (fields.number() == field::node::attribute && removes(edit, node.attributes[attribute++]));
    const std::string_view whole = fields.whole_field(begin);
    if (!is_dropped) message.copy(whole);
  }
}

std::shared_ptr<const GraphProto> graph_of(const NestedGraph& nested) {
  const auto graph = std::make_shared<GraphProto>();
  for (const NetworkNode& node : nested.nodes) graph->nodes.push_back(proto_of(node));
  for (const TensorInfo& input : nested.inputs)
    graph->inputs.push_back({.name = input.name, .data_type = static_cast<std::int64_t>(input.dtype)});
  for (const std::string& output : nested.outputs) graph->outputs.push_back({output});
  order_nodes(*graph);
  return graph;
}

// Writes a function of that one node, and gives the node that calls it.
NetworkNode put_wrapper(MessageWriter& model, const NetworkNode& node, std::size_t number) {
  const std::string name = fmt::format("{}{}", node.op, number);
  NetworkNode call = {fmt::format("{}.{}", kWrapperDomain, name), {}, node.outputs, {}, node.name};
  std::set<std::string_view> read(node.inputs.begin(), node.inputs.end());
  for (const auto& [key, attribute] : node.attributes) {
    if (!attribute.graph) continue;
    const std::shared_ptr<const GraphProto> nested = graph_of(*attribute.graph);
    read.insert(nested->outer_names.begin(), nested->outer_names.end());
  }
  read.erase("");
  call.inputs = {read.begin(), read.end()};
  MessageWriter function(model, field::model::function);
  function.bytes(field::function::name, name);
  function.bytes(field::function::domain, kWrapperDomain);
  for (const std::string& input : call.inputs) function.bytes(field::function::input, input);
  for (const std::string& output : call.outputs) function.bytes(field::function::output, output);
  put_node(function, field::function::node, node);
  put_opset(function, field::function::opset_import, "", kNetworkOpset);
  return call;
}

std::string_view declared_name(std::string_view value_info) {
  for (Fields fields(value_info); fields.next(); fields.skip()) {
    if (fields.number() == field::value_info::name) return fields.bytes();
  }
  return {};
}

// The messages of a model's inputs and outputs, by field and name.
using Declarations = std::map<std::pair<std::uint32_t, std::string_view>, std::string_view>;

// Copies all of a graph but its declarations, which may no longer hold, and the nodes that were edited.
Declarations copy_graph(std::string_view source, const std::set<const char*>& edited_nodes,
                        MessageWriter& graph) {
  Declarations declarations;
  Fields fields(source);
  for (const char* begin = fields.position(); fields.next(); begin = fields.position()) {
    const std::uint32_t number = fields.number();
    if (number == field::graph::input || number == field::graph::output ||
        number == field::graph::value_info) {
      const std::string_view message = fields.bytes();
      declarations[{number, declared_name(message)}] = message;
    } else if (number == field::graph::node) {
      const std::string_view message = fields.bytes();
      if (!edited_nodes.contains(message.data())) graph.bytes(number, message);
    } else {
      graph.copy(fields.whole_field(begin));
    }
  }
  return declarations;
}

}  // namespace

std::pair<std::string_view, std::string_view> split_operator(std::string_view op) {
  const std::size_t dot = op.rfind('.');
  if (dot == std::string_view::npos) return {{}, op};
  return {op.substr(0, dot), op.substr(dot + 1)};
}

TensorProto proto_of(std::string_view name, const Tensor& tensor) {
  return {name, static_cast<std::int64_t>(tensor.dtype), tensor.shape, raw_elements(tensor)};
}

NodeProto proto_of(const NetworkNode& node) {
  const auto [domain, op_type] = split_operator(node.op);
  NodeProto proto = {.name = node.name,
                     .domain = domain,
                     .op_type = op_type,
                     .inputs = {node.inputs.begin(), node.inputs.end()},
                     .outputs = {node.outputs.begin(), node.outputs.end()}};
  for (const auto& [name, value] : node.attributes) {
    AttributeProto& attribute = proto.attributes.emplace_back(
        AttributeProto{name, {}, value.reals, value.integers, {value.texts.begin(), value.texts.end()}});
    if (value.graph) attribute.graph = graph_of(*value.graph);
    if (value.tensors.size() > 1) fail(Code::unsupported, "the attribute '{}' has several tensors", name);
    for (const Tensor& tensor : value.tensors)
      attribute.tensor = std::make_shared<TensorProto>(proto_of("", tensor));
  }
  return proto;
}

NodeProto edited(NodeProto node, const NodeEdit& edit) {
  if (edit.is_bypassed)
    node = {
        .name = node.name, .op_type = "Identity", .outputs = {node.outputs.front()}, .message = node.message};
  node.inputs = {edit.inputs.begin(), edit.inputs.end()};
  std::erase_if(node.attributes, [&](const AttributeProto& attribute) { return removes(edit, attribute); });
  return node;
}

std::string serialize_with(const Model& source, const Additions& additions, const std::vector<Edge>& inputs,
                           const std::vector<Edge>& outputs) {
  constexpr int kIrVersion = 10;
  std::string model_bytes;
  std::string graph_bytes;
  MessageWriter model(model_bytes);
  MessageWriter graph(graph_bytes);
  model.integer(field::model::ir_version, kIrVersion);
  if (source.bytes.view.empty()) graph.bytes(field::graph::name, "network");

  std::set<const char*> edited_nodes;
  for (const auto& [position, edit] : additions.edits)
    edited_nodes.insert(source.graph.nodes[position].message.data());
  Declarations declarations;
  Fields fields(source.bytes.view);
  for (const char* begin = fields.position(); fields.next(); begin = fields.position()) {
    if (fields.number() == field::model::graph) {
      declarations = copy_graph(fields.bytes(), edited_nodes, graph);
    } else {
      const bool is_kept = fields.number() != field::model::ir_version;
      const std::string_view whole = fields.whole_field(begin);
      if (is_kept) model.copy(whole);
    }
  }
  for (const auto& [position, edit] : additions.edits) put_edited(graph, source.graph.nodes[position], edit);

  const bool has_other_opset = source.opsets.contains("") && source.opsets.at("") != kNetworkOpset;
  std::set<std::string_view> domains = {""};
  for (std::size_t i = 0; i < additions.nodes.size(); ++i) {
    const NetworkNode& node = additions.nodes[i];
    const std::string_view domain = split_operator(node.op).first;
    // Identity is the same in every opset, and is all that renaming adds.
    const bool is_wrapped = has_other_opset && domain.empty() && node.op != "Identity";
    put_node(graph, field::graph::node, is_wrapped ? put_wrapper(model, node, i) : node);
    domains.insert(is_wrapped ? kWrapperDomain : domain);
  }
  for (const std::string_view domain : domains) {
    if (!source.opsets.contains(domain))
      put_opset(model, field::model::opset_import, domain, domain.empty() ? kNetworkOpset : 1);
  }
  for (const auto& [name, tensor] : additions.constants)
    put_constant(graph, field::graph::initializer, name, tensor);
  for (const auto& [number, edges] :
       {std::pair(field::graph::input, &inputs), {field::graph::output, &outputs}}) {
    for (const Edge& edge : *edges) {
      edge.type ? put_declaration(graph, number, edge.name, *edge.type)
                : graph.bytes(number, declarations.at({number, edge.name}));
    }
  }
  model.bytes(field::model::graph, graph_bytes);
  return model_bytes;
}

}  // namespace ingot::onnx
