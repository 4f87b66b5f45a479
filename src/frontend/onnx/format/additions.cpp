#include "frontend/onnx/format/additions.h"

#include <protozero/pbf_writer.hpp>
#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "frontend/onnx/format/wire.h"
#include "frontend/writer/fields.h"

namespace ingot::onnx {
namespace {

using Pbf = protozero::pbf_writer;

void put_text(Pbf& message, std::uint32_t number, std::string_view text) {
  if (text.size() > UINT32_MAX) fail(Code::unsupported, "a network cannot hold over 4 GiB of constants");
  message.add_bytes(number, text.data(), text.size());
}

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

void put_tensor(Pbf& parent, std::uint32_t number, const TensorProto& tensor) {
  Pbf message(parent, number);
  for (const std::int64_t size : tensor.shape) message.add_int64(field::tensor::dims, size);
  message.add_int64(field::tensor::data_type, tensor.data_type);
  put_text(message, field::tensor::name, tensor.name);
  put_text(message, field::tensor::raw_data, tensor.raw->view);
}

void put_nested(Pbf& attribute, const NestedGraph& nested);

void put_attribute(Pbf& node, const std::string& name, const Attribute& attribute) {
  // The values of AttributeProto.type. Those of lists are five more.
  constexpr int kReal = 1, kInteger = 2, kText = 3, kTensor = 4, kGraph = 5, kList = 5;
  namespace at = field::attribute;
  Pbf message(node, field::node::attribute);
  put_text(message, at::name, name);
  const bool is_list =
      attribute.is_list || attribute.integers.size() + attribute.reals.size() + attribute.texts.size() > 1;
  for (const std::int64_t value : attribute.integers)
    message.add_int64(is_list ? at::integers : at::integer, value);
  for (const float value : attribute.reals) message.add_float(is_list ? at::reals : at::real, value);
  for (const std::string& value : attribute.texts) put_text(message, is_list ? at::texts : at::text, value);
  for (const Tensor& tensor : attribute.tensors) put_tensor(message, at::tensor, proto_of("", tensor));
  if (attribute.graph) put_nested(message, *attribute.graph);
  const int kind = attribute.graph              ? kGraph
                   : !attribute.reals.empty()   ? kReal
                   : !attribute.texts.empty()   ? kText
                   : !attribute.tensors.empty() ? kTensor
                                                : kInteger;
  message.add_int32(at::type, is_list ? kind + kList : kind);
}

void put_node(Pbf& parent, std::uint32_t number, const NetworkNode& node) {
  const auto [domain, op_type] = split_operator(node.op);
  Pbf message(parent, number);
  for (const std::string& input : node.inputs) put_text(message, field::node::input, input);
  for (const std::string& output : node.outputs) put_text(message, field::node::output, output);
  put_text(message, field::node::name, node.name);
  put_text(message, field::node::op_type, op_type);
  put_text(message, field::node::domain, domain);
  for (const auto& [name, attribute] : node.attributes) put_attribute(message, name, attribute);
}

void put_opset(Pbf& parent, std::uint32_t number, std::string_view domain, int version) {
  Pbf message(parent, number);
  put_text(message, field::opset::domain, domain);
  message.add_int64(field::opset::version, version);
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
NetworkNode put_wrapper(Pbf& model, const NetworkNode& node, std::size_t number) {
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
  Pbf function(model, field::model::function);
  put_text(function, field::function::name, name);
  put_text(function, field::function::domain, kWrapperDomain);
  for (const std::string& input : call.inputs) put_text(function, field::function::input, input);
  for (const std::string& output : call.outputs) put_text(function, field::function::output, output);
  put_node(function, field::function::node, node);
  put_opset(function, field::function::opset_import, "", kNetworkOpset);
  return call;
}

void put_declaration(Pbf& graph, std::uint32_t number, const std::string& name, const TensorInfo& info) {
  Pbf value(graph, number);
  put_text(value, field::value_info::name, name);
  Pbf type(value, field::value_info::type);
  Pbf tensor(type, field::type::tensor);
  tensor.add_int64(field::type::element, static_cast<std::int64_t>(info.dtype));
  std::string shape;  // A scalar's is empty, and a nested writer would leave it out.
  Pbf dimensions(shape);
  for (std::size_t axis = 0; axis < info.shape.size(); ++axis) {
    std::string dimension;
    Pbf writer(dimension);
    if (info.shape[axis] >= 0) {
      writer.add_int64(field::dimension::value, info.shape[axis]);
    } else if (axis < info.axes.size() && !info.axes[axis].empty()) {
      put_text(writer, field::dimension::param, info.axes[axis]);
    }
    put_text(dimensions, field::shape::dim, dimension);
  }
  put_text(tensor, field::type::shape, shape);
}

void put_nested(Pbf& attribute, const NestedGraph& nested) {
  Pbf graph(attribute, field::attribute::graph);
  put_text(graph, field::graph::name, "nested");
  for (const NetworkNode& node : nested.nodes) put_node(graph, field::graph::node, node);
  for (const TensorInfo& input : nested.inputs)
    put_declaration(graph, field::graph::input, input.name, input);
  for (const std::string& output : nested.outputs) {
    Pbf value(graph, field::graph::output);
    put_text(value, field::value_info::name, output);
  }
}

std::string_view declared_name(std::string_view value_info) {
  for (Fields fields(value_info); fields.next(); fields.skip()) {
    if (fields.number() == field::value_info::name) return fields.bytes();
  }
  return {};
}

// The messages of a model's inputs and outputs, by field and name.
using Declarations = std::map<std::pair<std::uint32_t, std::string_view>, std::string_view>;

// Copies all of a graph but its declarations, which may no longer hold.
Declarations copy_graph(std::string_view source, std::string& graph) {
  Declarations declarations;
  Fields fields(source);
  for (const char* begin = fields.position(); fields.next(); begin = fields.position()) {
    const std::uint32_t number = fields.number();
    if (number == field::graph::input || number == field::graph::output ||
        number == field::graph::value_info) {
      const std::string_view message = fields.bytes();
      declarations[{number, declared_name(message)}] = message;
    } else {
      fields.skip();
      graph.append(begin, fields.position());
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

std::string serialize_with(const Model& source, const Additions& additions, const std::vector<Edge>& inputs,
                           const std::vector<Edge>& outputs) {
  constexpr int kIrVersion = 10;
  std::string model_bytes;
  std::string graph_bytes;
  Pbf model(model_bytes);
  Pbf graph(graph_bytes);
  model.add_int64(field::model::ir_version, kIrVersion);
  if (source.bytes.view.empty()) put_text(graph, field::graph::name, "network");

  Declarations declarations;
  Fields fields(source.bytes.view);
  for (const char* begin = fields.position(); fields.next(); begin = fields.position()) {
    if (fields.number() == field::model::graph) {
      declarations = copy_graph(fields.bytes(), graph_bytes);
    } else {
      const bool is_kept = fields.number() != field::model::ir_version;
      fields.skip();
      if (is_kept) model_bytes.append(begin, fields.position());
    }
  }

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
    put_tensor(graph, field::graph::initializer, proto_of(name, tensor));
  for (const auto& [number, edges] :
       {std::pair(field::graph::input, &inputs), {field::graph::output, &outputs}}) {
    for (const Edge& edge : *edges) {
      edge.type ? put_declaration(graph, number, edge.name, *edge.type)
                : put_text(graph, number, declarations.at({number, edge.name}));
    }
  }
  put_text(model, field::model::graph, graph_bytes);
  return model_bytes;
}

}  // namespace ingot::onnx
