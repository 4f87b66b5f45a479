// What ONNX Runtime keeps in hash tables is sorted, since these bytes are the key of the engine cache.
#include "graph_writer.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "ingot/error.h"

namespace ingot::ort {
namespace {

using Message = protozero::pbf_writer;

// The field numbers of onnx.proto.
enum ModelField { kIrVersion = 1, kGraph = 7, kOpset = 8 };
enum OpsetField { kOpsetDomain = 1, kOpsetVersion = 2 };
enum GraphField { kNode = 1, kInitializer = 5, kGraphInput = 11, kGraphOutput = 12, kValueInfo = 13 };
enum NodeField { kInput = 1, kOutput = 2, kNodeName = 3, kOpType = 4, kAttribute = 5, kDomain = 7 };
enum AttributeField { kName = 1, kText = 4, kTensor = 5, kBody = 6, kReals = 7, kIntegers = 8, kTexts = 9 };
enum TensorField { kDims = 1, kDataType = 2, kTensorName = 8, kRawData = 9 };
enum ValueField { kValueName = 1, kType = 2 };
enum TypeField { kTensorType = 1, kSequenceType = 4, kMapType = 5, kOptionalType = 9 };
enum ContentField { kElement = 1, kShape = 2 };
enum ShapeField { kDimension = 1 };
enum DimensionField { kSize = 1, kSymbol = 2 };

// Unlike a nested writer, this keeps a message that is empty, such as the shape of a scalar.
std::string message_of(const std::function<void(Message&)>& write) {
  std::string bytes;
  Message message(bytes);
  write(message);
  return bytes;
}

void write_shape(Message& shape, const OrtTensorTypeAndShapeInfo* info) {
  const std::vector<std::int64_t> sizes = list(api->GetDimensionsCount, api->GetDimensions, info);
  const std::vector<const char*> symbols = list(api->GetDimensionsCount, api->GetSymbolicDimensions, info);
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    shape.add_message(kDimension, message_of([&](Message& dimension) {
                        if (sizes[axis] >= 0) return dimension.add_int64(kSize, sizes[axis]);
                        dimension.add_string(kSymbol, symbols[axis]);
                      }));
  }
}

std::string type_message(const OrtTypeInfo* info) {
  std::string content;
  Message fields(content);
  const auto holding = [&](TypeField kind) {
    return message_of([&](Message& type) { type.add_message(kind, content); });
  };
  switch (get(api->GetOnnxTypeFromTypeInfo, info)) {
    case ONNX_TYPE_TENSOR: {
      const OrtTensorTypeAndShapeInfo* tensor = get(api->CastTypeInfoToTensorInfo, info);
      fields.add_int32(kElement, get(api->GetTensorElementType, tensor));
      if (api->TensorTypeAndShape_HasShape(tensor))
        fields.add_message(kShape, message_of([&](Message& shape) { write_shape(shape, tensor); }));
      return holding(kTensorType);
    }
    case ONNX_TYPE_SEQUENCE: {
      const Owned<OrtTypeInfo> element(
          get(api->GetSequenceElementType, get(api->CastTypeInfoToSequenceTypeInfo, info)),
          api->ReleaseTypeInfo);
      fields.add_message(kElement, type_message(element.get()));
      return holding(kSequenceType);
    }
    case ONNX_TYPE_OPTIONAL: return holding(kOptionalType);
    default: return holding(kMapType);
  }
}

void write_value(Message& graph, GraphField field, const OrtValueInfo* info) {
  Message value(graph, field);
  value.add_string(kValueName, name_of(info));
  if (const OrtTypeInfo* type = get(api->GetValueInfoTypeInfo, info))
    value.add_message(kType, type_message(type));
}

void write_tensor(Message& parent, int field, const std::string& name, const OrtValue* value) {
  const TensorType type = type_of(value);
  Message tensor(parent, field);
  tensor.add_packed_int64(kDims, type.shape.begin(), type.shape.end());
  tensor.add_int32(kDataType, type.element);
  tensor.add_string(kTensorName, name);
  if (type.element == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) return;
  const std::size_t bytes = get(api->GetTensorSizeInBytes, value);
  if (bytes > 0) tensor.add_bytes(kRawData, static_cast<const char*>(get(api->GetTensorData, value)), bytes);
}

template <class Element>
std::vector<Element> read_attribute(const OrtOpAttr* attribute, OrtOpAttrType type) {
  std::size_t bytes = 0;
  api->ReleaseStatus(api->ReadOpAttr(attribute, type, nullptr, 0, &bytes));  // It fails, but gives the size.
  std::vector<Element> elements(bytes / sizeof(Element));
  if (bytes > 0) check(api->ReadOpAttr(attribute, type, elements.data(), bytes, &bytes));
  return elements;
}

// Ingot reads a single number as a list of one.
void write_attribute(Message& message, const OrtOpAttr* attribute, OrtOpAttrType type) {
  message.add_string(kName, get(api->OpAttr_GetName, attribute));
  if (type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_INTS) {
    for (const auto value : read_attribute<std::int64_t>(attribute, type))
      message.add_int64(kIntegers, value);
  } else if (type == ORT_OP_ATTR_FLOAT || type == ORT_OP_ATTR_FLOATS) {
    for (const float value : read_attribute<float>(attribute, type)) message.add_float(kReals, value);
  } else if (type == ORT_OP_ATTR_STRING) {
    const std::vector<char> text = read_attribute<char>(attribute, type);
    message.add_string(kText, std::string(text.begin(), text.end()));
  } else if (type == ORT_OP_ATTR_STRINGS) {
    const std::vector<char> texts = read_attribute<char>(attribute, type);
    for (auto begin = texts.begin(); begin != texts.end();) {
      const auto end = std::find(begin, texts.end(), '\0');
      message.add_string(kTexts, std::string(begin, end));
      begin = end == texts.end() ? end : end + 1;
    }
  } else {
    const Owned<OrtValue> tensor(get(api->OpAttr_GetTensorAttributeAsOrtValue, attribute), api->ReleaseValue);
    write_tensor(message, kTensor, "", tensor.get());
  }
}

void write_graph(Message& message, const OrtGraph* graph, bool is_main);

// False if one of them is of a kind that the C interface does not give.
bool write_attributes(Message& message, const OrtNode* node) {
  auto attributes = list(api->Node_GetNumAttributes, api->Node_GetAttributes, node);
  std::ranges::sort(attributes, {},
                    [](auto* own) { return std::string_view(get(api->OpAttr_GetName, own)); });
  for (const OrtOpAttr* attribute : attributes) {
    try {
      const OrtOpAttrType type = get(api->OpAttr_GetType, attribute);
      if (type == ORT_OP_ATTR_GRAPH) continue;
      message.add_message(kAttribute,
                          message_of([&](Message& own) { write_attribute(own, attribute, type); }));
    } catch (const Error&) {
      return false;
    }
  }
  std::vector<const OrtGraph*> bodies(get(api->Node_GetNumSubgraphs, node));
  std::vector<const char*> names(bodies.size());
  if (!bodies.empty()) check(api->Node_GetSubgraphs(node, bodies.data(), bodies.size(), names.data()));
  for (std::size_t i = 0; i < bodies.size(); ++i) {
    Message attribute(message, kAttribute);
    attribute.add_string(kName, names[i]);
    Message body(attribute, kBody);
    write_graph(body, bodies[i], false);
  }
  return true;
}

void write_node(Message& graph, const OrtNode* node) {
  Message message(graph, kNode);
  for (const OrtValueInfo* input : inputs_of(node)) message.add_string(kInput, name_of(input));
  for (const OrtValueInfo* output : outputs_of(node)) message.add_string(kOutput, name_of(output));
  message.add_string(kNodeName, get(api->Node_GetName, node));
  message.add_string(kOpType, get(api->Node_GetOperatorType, node));
  const char* owner = get(api->Node_GetEpName, node);
  const bool is_free = (owner == nullptr || *owner == '\0') && write_attributes(message, node);
  message.add_string(kDomain, is_free ? get(api->Node_GetDomain, node) : "onnxruntime.kept");
}

bool is_unread(const OrtValueInfo* value) {
  return value == nullptr ||
         (get(api->ValueInfo_GetValueNumConsumers, value) == 0 && !get(api->ValueInfo_IsGraphOutput, value));
}

void write_graph(Message& message, const OrtGraph* graph, bool is_main) {
  // The caller may override an initializer that is not constant.
  const auto is_weight = [&](const OrtValueInfo* value) {
    return !is_main || get(api->ValueInfo_IsConstantInitializer, value);
  };
  for (const OrtValueInfo* input : list(api->Graph_GetNumInputs, api->Graph_GetInputs, graph)) {
    if (!is_main || !is_weight(input)) write_value(message, kGraphInput, input);
  }
  for (const OrtValueInfo* output : list(api->Graph_GetNumOutputs, api->Graph_GetOutputs, graph))
    write_value(message, kGraphOutput, output);

  for (const OrtNode* node : nodes_of(graph)) {
    write_node(message, node);
    if (!is_main) continue;
    // ONNX Runtime runs a node that nothing reads, so its inputs must be made.
    const Values outputs = outputs_of(node);
    const GraphField role = std::ranges::all_of(outputs, is_unread) ? kGraphOutput : kValueInfo;
    for (const OrtValueInfo* output : outputs) {
      if (output != nullptr) write_value(message, role, output);
    }
  }
  Values weights = list(api->Graph_GetNumInitializers, api->Graph_GetInitializers, graph);
  std::ranges::sort(weights, {}, name_of);
  for (const OrtValueInfo* weight : weights) {
    if (is_weight(weight))
      write_tensor(message, kInitializer, name_of(weight), get(api->ValueInfo_GetInitializerValue, weight));
  }
}

}  // namespace

Bytes to_onnx(const OrtGraph* graph) {
  std::vector<const char*> domains(get(api->Graph_GetNumOperatorSets, graph));
  std::vector<std::int64_t> versions(domains.size());
  check(api->Graph_GetOperatorSets(graph, domains.data(), versions.data(), domains.size()));

  // A message cannot be longer than this, and the weights are nearly all of it.
  constexpr std::size_t kMostWeightBytes = std::size_t{4000} << 20;
  std::size_t weight_bytes = 0;
  for (const OrtValueInfo* weight : list(api->Graph_GetNumInitializers, api->Graph_GetInitializers, graph)) {
    const OrtValue* value = get(api->ValueInfo_GetInitializerValue, weight);
    if (type_of(value).element != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
      weight_bytes += get(api->GetTensorSizeInBytes, value);
  }
  if (weight_bytes > kMostWeightBytes)
    throw Error(Code::unsupported,
                "the provider takes at most 4 GB of weights; load this model with Ingot itself");

  const auto owner = std::make_shared<const std::string>(message_of([&](Message& model) {
    model.add_int64(kIrVersion, get(api->Graph_GetOnnxIRVersion, graph));
    std::map<std::string, std::int64_t> opsets;
    for (std::size_t i = 0; i < domains.size(); ++i) opsets[domains[i]] = versions[i];
    for (const auto& [domain, version] : opsets) {
      Message opset(model, kOpset);
      opset.add_string(kOpsetDomain, domain);
      opset.add_int64(kOpsetVersion, version);
    }
    Message main(model, kGraph);
    write_graph(main, graph, true);
  }));
  Bytes bytes(owner->data(), owner->size());
  bytes.owner = owner;
  return bytes;
}

}  // namespace ingot::ort
