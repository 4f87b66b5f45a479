// What ONNX Runtime keeps in hash tables is sorted, since these bytes are the key of the engine cache.
#include "graph_writer.h"

#include <algorithm>

#include "frontend/writer/writer.h"
#include "ingot/error.h"

namespace ingot::ort {
namespace {

namespace field = onnx::field;
using onnx::MessageWriter;

std::string type_message(const OrtTypeInfo* info) {
  switch (get(api->GetOnnxTypeFromTypeInfo, info)) {
    case ONNX_TYPE_TENSOR: {
      const OrtTensorTypeAndShapeInfo* tensor = get(api->CastTypeInfoToTensorInfo, info);
      std::optional<onnx::DeclaredShape> shape;
      if (api->TensorTypeAndShape_HasShape(tensor)) {
        const std::vector<const char*> names =
            list(api->GetDimensionsCount, api->GetSymbolicDimensions, tensor);
        shape = {list(api->GetDimensionsCount, api->GetDimensions, tensor), {names.begin(), names.end()}};
      }
      return onnx::tensor_type(get(api->GetTensorElementType, tensor), shape);
    }
    case ONNX_TYPE_SEQUENCE: {
      const Owned<OrtTypeInfo> element(
          get(api->GetSequenceElementType, get(api->CastTypeInfoToSequenceTypeInfo, info)),
          api->ReleaseTypeInfo);
      return onnx::container_type(field::type::sequence, type_message(element.get()));
    }
    case ONNX_TYPE_OPTIONAL: return onnx::container_type(field::type::optional, {});
    default: return onnx::container_type(field::type::map, {});
  }
}

void write_value(MessageWriter& graph, std::uint32_t number, const OrtValueInfo* info) {
  const OrtTypeInfo* type = get(api->GetValueInfoTypeInfo, info);
  onnx::put_value(graph, number, name_of(info), type == nullptr ? "" : type_message(type));
}

void write_tensor(MessageWriter& parent, std::uint32_t number, const std::string& name,
                  const OrtValue* value) {
  const TensorType type = type_of(value);
  const bool is_text = type.element == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING;
  const std::size_t bytes = is_text ? 0 : get(api->GetTensorSizeInBytes, value);
  const char* data = bytes == 0 ? "" : static_cast<const char*>(get(api->GetTensorData, value));
  onnx::put_tensor(parent, number, name, type.element, type.shape, {data, bytes});
}

template <class Element>
std::vector<Element> read_attribute(const OrtOpAttr* attribute, OrtOpAttrType type) {
  std::size_t bytes = 0;
  api->ReleaseStatus(api->ReadOpAttr(attribute, type, nullptr, 0, &bytes));  // It fails, but gives the size.
  std::vector<Element> elements(bytes / sizeof(Element));
  if (bytes > 0) check(api->ReadOpAttr(attribute, type, elements.data(), bytes, &bytes));
  return elements;
}

std::vector<std::string> split_at_zeros(const std::vector<char>& letters) {
  std::vector<std::string> texts;
  for (auto begin = letters.begin(); begin != letters.end();) {
    const auto end = std::find(begin, letters.end(), '\0');
    texts.emplace_back(begin, end);
    begin = end == letters.end() ? end : end + 1;
  }
  return texts;
}

std::string attribute_message(const OrtOpAttr* attribute, OrtOpAttrType type) {
  std::string bytes;
  MessageWriter message(bytes);
  Attribute value;
  value.is_list = type == ORT_OP_ATTR_INTS || type == ORT_OP_ATTR_FLOATS || type == ORT_OP_ATTR_STRINGS;
  if (type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_INTS) {
    value.integers = read_attribute<std::int64_t>(attribute, type);
  } else if (type == ORT_OP_ATTR_FLOAT || type == ORT_OP_ATTR_FLOATS) {
    value.reals = read_attribute<float>(attribute, type);
  } else if (type == ORT_OP_ATTR_STRING) {
    const std::vector<char> text = read_attribute<char>(attribute, type);
    value.texts.emplace_back(text.begin(), text.end());
  } else if (type == ORT_OP_ATTR_STRINGS) {
    value.texts = split_at_zeros(read_attribute<char>(attribute, type));
  } else {
    const Owned<OrtValue> tensor(get(api->OpAttr_GetTensorAttributeAsOrtValue, attribute), api->ReleaseValue);
    value.tensors.emplace_back();
    write_tensor(message, field::attribute::tensor, "", tensor.get());
  }
  onnx::put_attribute_fields(message, get(api->OpAttr_GetName, attribute), value);
  return bytes;
}

void write_graph(MessageWriter& message, const OrtGraph* graph, bool is_main);

// False if one of them is of a kind that the C interface does not give.
bool write_attributes(MessageWriter& message, const OrtNode* node) {
  auto attributes = list(api->Node_GetNumAttributes, api->Node_GetAttributes, node);
  std::ranges::sort(attributes, {},
                    [](auto* own) { return std::string_view(get(api->OpAttr_GetName, own)); });
  for (const OrtOpAttr* attribute : attributes) {
    try {
      const OrtOpAttrType type = get(api->OpAttr_GetType, attribute);
      if (type != ORT_OP_ATTR_GRAPH)
        message.bytes(field::node::attribute, attribute_message(attribute, type));
    } catch (const Error&) {
      return false;
    }
  }
  std::vector<const OrtGraph*> bodies(get(api->Node_GetNumSubgraphs, node));
  std::vector<const char*> names(bodies.size());
  if (!bodies.empty()) check(api->Node_GetSubgraphs(node, bodies.data(), bodies.size(), names.data()));
  for (std::size_t i = 0; i < bodies.size(); ++i) {
    MessageWriter attribute(message, field::node::attribute);
    attribute.bytes(field::attribute::name, names[i]);
    MessageWriter body(attribute, field::attribute::graph);
    write_graph(body, bodies[i], false);
  }
  return true;
}

std::vector<std::string> value_names(const Values& values) {
  std::vector<std::string> names;
  for (const OrtValueInfo* value : values) names.emplace_back(name_of(value));
  return names;
}

void write_node(MessageWriter& graph, const OrtNode* node) {
  MessageWriter message(graph, field::graph::node);
  const char* owner = get(api->Node_GetEpName, node);
  const bool is_free = (owner == nullptr || *owner == '\0') && write_attributes(message, node);
  onnx::put_node_fields(message, is_free ? get(api->Node_GetDomain, node) : "onnxruntime.kept",
                        get(api->Node_GetOperatorType, node), get(api->Node_GetName, node),
                        value_names(inputs_of(node)), value_names(outputs_of(node)));
}

bool is_unread(const OrtValueInfo* value) {
  return value == nullptr ||
         (get(api->ValueInfo_GetValueNumConsumers, value) == 0 && !get(api->ValueInfo_IsGraphOutput, value));
}

void write_graph(MessageWriter& message, const OrtGraph* graph, bool is_main) {
  // The caller may override an initializer that is not constant.
  const auto is_weight = [&](const OrtValueInfo* value) {
    return !is_main || get(api->ValueInfo_IsConstantInitializer, value);
  };
  for (const OrtValueInfo* input : list(api->Graph_GetNumInputs, api->Graph_GetInputs, graph)) {
    if (!is_main || !is_weight(input)) write_value(message, field::graph::input, input);
  }
  for (const OrtValueInfo* output : list(api->Graph_GetNumOutputs, api->Graph_GetOutputs, graph))
    write_value(message, field::graph::output, output);

  for (const OrtNode* node : nodes_of(graph)) {
    write_node(message, node);
    if (!is_main) continue;
    // ONNX Runtime runs a node that nothing reads, so its inputs must be made.
    const Values outputs = outputs_of(node);
    const std::uint32_t role =
        std::ranges::all_of(outputs, is_unread) ? field::graph::output : field::graph::value_info;
    for (const OrtValueInfo* output : outputs) {
      if (output != nullptr) write_value(message, role, output);
    }
  }
  Values weights = list(api->Graph_GetNumInitializers, api->Graph_GetInitializers, graph);
  std::ranges::sort(weights, {}, name_of);
  for (const OrtValueInfo* weight : weights) {
    if (is_weight(weight))
      write_tensor(message, field::graph::initializer, name_of(weight),
                   get(api->ValueInfo_GetInitializerValue, weight));
  }
}

}  // namespace

Bytes to_onnx(const OrtGraph* graph) {
  std::vector<const char*> domains(get(api->Graph_GetNumOperatorSets, graph));
  std::vector<std::int64_t> versions(domains.size());
  check(api->Graph_GetOperatorSets(graph, domains.data(), versions.data(), domains.size()));

  std::map<std::string, std::int64_t> opsets;
  for (std::size_t i = 0; i < domains.size(); ++i) opsets[domains[i]] = versions[i];

  const auto owner = std::make_shared<std::string>();
  MessageWriter model(*owner);
  model.integer(field::model::ir_version, get(api->Graph_GetOnnxIRVersion, graph));
  for (const auto& [domain, version] : opsets)
    onnx::put_opset(model, field::model::opset_import, domain, version);
  {
    MessageWriter main(model, field::model::graph);
    write_graph(main, graph, true);
  }
  Bytes bytes(owner->data(), owner->size());
  bytes.owner = owner;
  return bytes;
}

}  // namespace ingot::ort
