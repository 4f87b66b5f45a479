// Copies a model field by field, changing only its tensors.
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "import/onnx/format/fields.h"
#include "import/onnx/format/model.h"
#include "import/onnx/format/wire.h"
#include "import/onnx/import.h"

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

}  // namespace

std::vector<std::byte> serialize_without(const Model& model, const std::set<std::string>& initializers) {
  const std::string message = Writer(model, initializers).rewrite(model.bytes.view, Message::model);
  const auto bytes = std::as_bytes(std::span(message));
  return {bytes.begin(), bytes.end()};
}

}  // namespace ingot::onnx
