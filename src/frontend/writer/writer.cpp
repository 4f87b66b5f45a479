#include "frontend/writer/writer.h"

#include "ingot/error.h"

namespace ingot::onnx {
namespace {

// The values of AttributeProto.type.
enum AttributeType { kReal = 1, kInteger, kText, kTensor, kGraph, kReals, kIntegers, kTexts };

AttributeType attribute_type(const Attribute& value, bool is_list) {
  if (value.graph) return kGraph;
  if (!value.tensors.empty()) return kTensor;
  if (!value.reals.empty()) return is_list ? kReals : kReal;
  if (!value.texts.empty()) return is_list ? kTexts : kText;
  return is_list ? kIntegers : kInteger;
}

std::string shape_message(const DeclaredShape& shape) {
  std::string message;
  MessageWriter dimensions(message);
  for (std::size_t axis = 0; axis < shape.sizes.size(); ++axis) {
    std::string bytes;
    MessageWriter dimension(bytes);
    if (shape.sizes[axis] >= 0) {
      dimension.integer(field::dimension::value, shape.sizes[axis]);
    } else if (axis < shape.names.size() && !shape.names[axis].empty()) {
      dimension.bytes(field::dimension::param, shape.names[axis]);
    }
    dimensions.bytes(field::shape::dim, bytes);
  }
  return message;
}

}  // namespace

void MessageWriter::check_room(std::size_t more) const {
  // A length has 32 bits. The margin is for the small fields, which are not checked.
  constexpr std::size_t kMostBytes = std::size_t{4000} << 20;
  if (bytes_.size() + more > kMostBytes) {
    throw Error(Code::unsupported,
                "the model would hold over 4 GB in one ONNX message; save it with its weights as external "
                "data, and load that file with Ingot itself");
  }
}

void MessageWriter::bytes(std::uint32_t number, std::string_view value) {
  check_room(value.size());
  writer_.add_bytes(number, value.data(), value.size());
}

void MessageWriter::copy(std::string_view fields) {
  check_room(fields.size());
  bytes_ += fields;
}

std::string tensor_type(std::int64_t data_type, const std::optional<DeclaredShape>& shape) {
  std::string bytes;
  {
    MessageWriter type(bytes);
    MessageWriter tensor(type, field::type::tensor);
    tensor.integer(field::type::element, data_type);
    if (shape) tensor.bytes(field::type::shape, shape_message(*shape));
  }
  return bytes;
}

std::string container_type(std::uint32_t kind, std::string_view element) {
  std::string content;
  if (!element.empty()) MessageWriter(content).bytes(field::type::element, element);
  std::string type;
  MessageWriter(type).bytes(kind, content);
  return type;
}

void put_value(MessageWriter& graph, std::uint32_t number, std::string_view name, std::string_view type) {
  MessageWriter value(graph, number);
  value.bytes(field::value_info::name, name);
  if (!type.empty()) value.bytes(field::value_info::type, type);
}

void put_tensor(MessageWriter& parent, std::uint32_t number, std::string_view name, std::int64_t data_type,
                const Shape& shape, std::string_view raw_data) {
  MessageWriter tensor(parent, number);
  for (const std::int64_t size : shape) tensor.integer(field::tensor::dims, size);
  tensor.integer(field::tensor::data_type, data_type);
  tensor.bytes(field::tensor::name, name);
  tensor.bytes(field::tensor::raw_data, raw_data);
}

void put_opset(MessageWriter& parent, std::uint32_t number, std::string_view domain, std::int64_t version) {
  MessageWriter opset(parent, number);
  opset.bytes(field::opset::domain, domain);
  opset.integer(field::opset::version, version);
}

void put_node_fields(MessageWriter& node, std::string_view domain, std::string_view op_type,
                     std::string_view name, std::span<const std::string> inputs,
                     std::span<const std::string> outputs) {
  for (const std::string& input : inputs) node.bytes(field::node::input, input);
  for (const std::string& output : outputs) node.bytes(field::node::output, output);
  node.bytes(field::node::name, name);
  node.bytes(field::node::op_type, op_type);
  node.bytes(field::node::domain, domain);
}

void put_attribute_fields(MessageWriter& attribute, std::string_view name, const Attribute& value) {
  namespace at = field::attribute;
  const bool is_list = value.is_list || value.integers.size() + value.reals.size() + value.texts.size() > 1;
  attribute.bytes(at::name, name);
  attribute.integer(at::type, attribute_type(value, is_list));
  for (const std::int64_t number : value.integers)
    attribute.integer(is_list ? at::integers : at::integer, number);
  for (const float number : value.reals) attribute.real(is_list ? at::reals : at::real, number);
  for (const std::string& text : value.texts) attribute.bytes(is_list ? at::texts : at::text, text);
}

}  // namespace ingot::onnx
