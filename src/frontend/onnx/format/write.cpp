// Copies a model, or a part of one, field by field, changing only its tensors.
#include <algorithm>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "frontend/onnx/format/model.h"
#include "frontend/onnx/format/wire.h"
#include "frontend/onnx/import.h"
#include "frontend/onnx/survey.h"
#include "frontend/writer/fields.h"

namespace ingot::onnx {
namespace {

// The messages that may have a tensor somewhere within them.
enum class Message {
  model,
  main_graph,
  graph,
  function,
  node,
  attribute,
  sparse_tensor,
  initializer,
  tensor
};

std::optional<Message> message_in(Message parent, std::uint32_t number) {
  struct Edge {
    Message parent;
    std::uint32_t number;
    Message child;
  };
  using enum Message;
  constexpr Edge kEdges[] = {
      {model, field::model::graph, main_graph},
      {model, field::model::function, function},
      {main_graph, field::graph::node, node},
      {main_graph, field::graph::initializer, initializer},
      {main_graph, field::graph::sparse_initializer, sparse_tensor},
      {graph, field::graph::node, node},
      {graph, field::graph::initializer, tensor},
      {graph, field::graph::sparse_initializer, sparse_tensor},
      {function, field::function::node, node},
      {function, field::function::default_attribute, attribute},
      {node, field::node::attribute, attribute},
      {attribute, field::attribute::tensor, tensor},
      {attribute, field::attribute::sparse_tensor, sparse_tensor},
      {attribute, field::attribute::graph, graph},
      {sparse_tensor, field::sparse_tensor::values, tensor},
      {sparse_tensor, field::sparse_tensor::indices, tensor},
  };
  for (const Edge& edge : kEdges) {
    if (edge.parent == parent && edge.number == number) return edge.child;
  }
  return std::nullopt;
}

void append_field(std::string& message, std::uint32_t number, std::string_view bytes) {
  if (bytes.size() > UINT32_MAX) {
    fail(Code::unsupported, "the model has over 4 GiB of tensors that an engine cannot store apart");
  }
  const auto length_delimited = static_cast<std::uint32_t>(protozero::pbf_wire_type::length_delimited);
  protozero::add_varint_to_buffer(&message, number << 3U | length_delimited);
  protozero::add_varint_to_buffer(&message, bytes.size());
  message += bytes;
}

// Appends the field that `fields` is at, which began at `begin`.
void copy_field(std::string& message, Fields& fields, const char* begin) {
  fields.skip();
  message.append(begin, fields.position());
}

class Writer {
 public:
  Writer(const Model& model, const std::set<std::string>& stripped) : model_(model), stripped_(stripped) {}

  std::string rewrite(std::string_view source, Message kind) const {
    if (kind == Message::tensor || kind == Message::initializer) return rewrite_tensor(source, kind);
    std::string message;
    Fields fields(source);
    for (const char* begin = fields.position(); fields.next(); begin = fields.position()) {
      const std::uint32_t number = fields.number();
      if (const std::optional<Message> child = message_in(kind, number)) {
        append_field(message, number, rewrite(fields.bytes(), *child));
      } else {
        copy_field(message, fields, begin);
      }
    }
    return message;
  }

 private:
  std::string rewrite_tensor(std::string_view source, Message kind) const {
    const TensorProto tensor = read_tensor(source, model_);
    const bool strip = kind == Message::initializer && stripped_.contains(std::string(tensor.name));
    if (!strip && !tensor.raw) return std::string(source);
    std::string message;
    Fields fields(source);
    for (const char* begin = fields.position(); fields.next(); begin = fields.position()) {
      const std::uint32_t number = fields.number();
      if (number == field::tensor::dims || number == field::tensor::data_type ||
          number == field::tensor::name) {
        copy_field(message, fields, begin);
      } else {
        fields.skip();
      }
    }
    if (!strip) append_field(message, field::tensor::raw_data, tensor.raw->view);
    return message;
  }

  const Model& model_;
  const std::set<std::string>& stripped_;
};

std::string text_field(std::uint32_t number, std::string_view bytes) {
  std::string message;
  append_field(message, number, bytes);
  return message;
}

std::string integer_field(std::uint32_t number, std::int64_t value) {
  std::string message;
  protozero::add_varint_to_buffer(&message, number << 3U);
  protozero::add_varint_to_buffer(&message, value);
  return message;
}

// Sizes that are the same expression get the same name.
std::string value_info_of(const std::string& name, const SurveyedTensor& tensor) {
  std::string type = integer_field(field::type::element, static_cast<int>(tensor.dtype));
  if (tensor.shape) {
    std::string shape;
    for (const Dim& size : *tensor.shape) {
      append_field(shape, field::shape::dim,
                   size.is_constant() ? integer_field(field::dimension::value, size.value())
                                      : text_field(field::dimension::param, to_string(size)));
    }
    append_field(type, field::type::shape, shape);
  }
  return text_field(field::value_info::name, name) +
         text_field(field::value_info::type, text_field(field::type::tensor, type));
}

std::string border_of(const std::string& name, const GraphProto& graph, const Survey& survey) {
  if (const auto found = survey.tensors.find(name); found != survey.tensors.end())
    return value_info_of(name, found->second);
  for (const auto* list : {&graph.inputs, &graph.outputs, &graph.value_infos}) {
    const auto found = std::ranges::find(*list, name, &ValueInfoProto::name);
    if (found != list->end()) return std::string(found->message);
  }
  return text_field(field::value_info::name, name);
}

}  // namespace

std::vector<std::byte> serialize_without(const Model& model, const std::set<std::string>& initializers) {
  const std::string message = Writer(model, initializers).rewrite(model.bytes.view, Message::model);
  const auto bytes = std::as_bytes(std::span(message));
  return {bytes.begin(), bytes.end()};
}

std::string serialize_part(const Model& model, const Survey& survey, std::span<const std::size_t> nodes,
                           std::span<const std::string> inputs, std::span<const std::string> outputs) {
  const std::set<std::string> nothing;
  const Writer writer(model, nothing);
  std::string graph = text_field(field::graph::name, "part");
  std::set<std::string_view> read(outputs.begin(), outputs.end());
  for (const std::size_t node : nodes) {
    append_field(graph, field::graph::node, writer.rewrite(model.graph.nodes[node].message, Message::node));
    read.insert(survey.nodes[node].summary.inputs.begin(), survey.nodes[node].summary.inputs.end());
  }
  for (const TensorProto& tensor : model.graph.initializers) {
    if (!read.contains(tensor.name)) continue;
    const auto [number, kind] = tensor.sparse_values
                                    ? std::pair(field::graph::sparse_initializer, Message::sparse_tensor)
                                    : std::pair(field::graph::initializer, Message::tensor);
    append_field(graph, number, writer.rewrite(tensor.message, kind));
  }
  for (const std::string& name : inputs)
    append_field(graph, field::graph::input, border_of(name, model.graph, survey));
  for (const std::string& name : outputs)
    append_field(graph, field::graph::output, border_of(name, model.graph, survey));

  std::string message;
  Fields fields(model.bytes.view);
  for (const char* begin = fields.position(); fields.next(); begin = fields.position()) {
    if (fields.number() == field::model::ir_version) {
      constexpr std::int64_t kWeightsNeedNotBeInputs = 4;
      message += integer_field(field::model::ir_version, std::max(fields.integer(), kWeightsNeedNotBeInputs));
    } else if (fields.number() == field::model::graph) {
      fields.skip();
    } else if (fields.number() == field::model::function) {
      append_field(message, field::model::function, writer.rewrite(fields.bytes(), Message::function));
    } else {
      copy_field(message, fields, begin);
    }
  }
  append_field(message, field::model::graph, graph);
  return message;
}

}  // namespace ingot::onnx
