// Copies a model, or a part of one, field by field, changing only its tensors.
#include <algorithm>

#include "frontend/onnx/format/model.h"
#include "frontend/onnx/format/wire.h"
#include "frontend/onnx/import.h"
#include "frontend/onnx/survey.h"
#include "frontend/writer/writer.h"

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

class Rewriter {
 public:
  Rewriter(const Model& model, const std::set<std::string>& stripped) : model_(model), stripped_(stripped) {}

  void put(MessageWriter& parent, std::uint32_t number, std::string_view source, Message kind) const {
    parent.bytes(number, rewrite(source, kind));
  }

  std::string rewrite(std::string_view source, Message kind) const {
    if (kind == Message::tensor || kind == Message::initializer) return rewrite_tensor(source, kind);
    std::string bytes;
    MessageWriter message(bytes);
    Fields fields(source);
    for (const char* begin = fields.position(); fields.next(); begin = fields.position()) {
      const std::uint32_t number = fields.number();
      if (const std::optional<Message> child = message_in(kind, number)) {
        put(message, number, fields.bytes(), *child);
      } else {
        message.copy(fields.whole_field(begin));
      }
    }
    return bytes;
  }

 private:
  std::string rewrite_tensor(std::string_view source, Message kind) const {
    const TensorProto tensor = read_tensor(source, model_);
    const bool strip = kind == Message::initializer && stripped_.contains(std::string(tensor.name));
    if (!strip && !tensor.raw) return std::string(source);
    std::string bytes;
    MessageWriter message(bytes);
    Fields fields(source);
    for (const char* begin = fields.position(); fields.next(); begin = fields.position()) {
      const std::uint32_t number = fields.number();
      const std::string_view whole = fields.whole_field(begin);
      if (number == field::tensor::dims || number == field::tensor::data_type ||
          number == field::tensor::name)
        message.copy(whole);
    }
    if (!strip) message.bytes(field::tensor::raw_data, tensor.raw->view);
    return bytes;
  }

  const Model& model_;
  const std::set<std::string>& stripped_;
};

// Sizes that are the same expression get the same name.
std::string surveyed_type(const SurveyedTensor& tensor) {
  std::optional<DeclaredShape> shape;
  if (tensor.shape) {
    shape.emplace();
    for (const Dim& size : *tensor.shape) {
      shape->sizes.push_back(size.is_constant() ? size.value() : -1);
      shape->names.push_back(to_string(size));
    }
  }
  return tensor_type(static_cast<int>(tensor.dtype), shape);
}

void put_border(MessageWriter& part, std::uint32_t number, const std::string& name, const GraphProto& graph,
                const Survey& survey) {
  if (const auto found = survey.tensors.find(name); found != survey.tensors.end())
    return put_value(part, number, name, surveyed_type(found->second));
  for (const auto* list : {&graph.inputs, &graph.outputs, &graph.value_infos}) {
    const auto found = std::ranges::find(*list, name, &ValueInfoProto::name);
    if (found != list->end()) return part.bytes(number, found->message);
  }
  put_value(part, number, name);
}

// All of a model but its graph.
void put_surroundings(MessageWriter& message, const Model& model, const Rewriter& rewriter) {
  constexpr std::int64_t kWeightsNeedNotBeInputs = 4;
  Fields fields(model.bytes.view);
  for (const char* begin = fields.position(); fields.next(); begin = fields.position()) {
    if (fields.number() == field::model::ir_version) {
      message.integer(field::model::ir_version, std::max(fields.integer(), kWeightsNeedNotBeInputs));
    } else if (fields.number() == field::model::graph) {
      fields.skip();
    } else if (fields.number() == field::model::function) {
      rewriter.put(message, field::model::function, fields.bytes(), Message::function);
    } else {
      message.copy(fields.whole_field(begin));
    }
  }
}

}  // namespace

std::vector<std::byte> serialize_without(const Model& model, const std::set<std::string>& initializers) {
  const std::string message = Rewriter(model, initializers).rewrite(model.bytes.view, Message::model);
  const auto bytes = std::as_bytes(std::span(message));
  return {bytes.begin(), bytes.end()};
}

std::string serialize_part(const Model& model, const Survey& survey, std::span<const std::size_t> nodes,
                           std::span<const std::string> inputs, std::span<const std::string> outputs) {
  const std::set<std::string> nothing;
  const Rewriter rewriter(model, nothing);
  std::string bytes;
  MessageWriter message(bytes);
  put_surroundings(message, model, rewriter);
  {
    MessageWriter graph(message, field::model::graph);
    graph.bytes(field::graph::name, "part");
    std::set<std::string_view> read(outputs.begin(), outputs.end());
    for (const std::size_t node : nodes) {
      rewriter.put(graph, field::graph::node, model.graph.nodes[node].message, Message::node);
      read.insert(survey.nodes[node].summary.inputs.begin(), survey.nodes[node].summary.inputs.end());
    }
    for (const TensorProto& tensor : model.graph.initializers) {
      if (!read.contains(tensor.name)) continue;
      const auto [number, kind] = tensor.sparse_values
                                      ? std::pair(field::graph::sparse_initializer, Message::sparse_tensor)
                                      : std::pair(field::graph::initializer, Message::tensor);
      rewriter.put(graph, number, tensor.message, kind);
    }
    for (const std::string& name : inputs) put_border(graph, field::graph::input, name, model.graph, survey);
    for (const std::string& name : outputs)
      put_border(graph, field::graph::output, name, model.graph, survey);
  }
  return bytes;
}

}  // namespace ingot::onnx
