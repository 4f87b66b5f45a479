// An ONNX model as a part of a definition: one layer for each node.
#include <algorithm>

#include "emitter.h"
#include "parsed_settings.h"

namespace ingot::trt {
namespace {

// The nearest kind of layer to an ONNX operator.
LayerType layer_type_of(const std::string& op) {
  constexpr std::pair<LayerType, std::string_view> kOperators[] = {
      {LayerType::kACTIVATION,
       " Relu Sigmoid Tanh LeakyRelu Elu Selu Softsign Softplus Clip HardSigmoid HardSwish Gelu Mish "},
      {LayerType::kCAST, " Cast CastLike "},
      {LayerType::kCONCATENATION, " Concat "},
      {LayerType::kCONDITIONAL_OUTPUT, " If "},
      {LayerType::kCONSTANT, " Constant "},
      {LayerType::kCONVOLUTION, " Conv "},
      {LayerType::kDECONVOLUTION, " ConvTranspose "},
      {LayerType::kDEQUANTIZE, " DequantizeLinear "},
      {LayerType::kEINSUM, " Einsum "},
      {LayerType::kELEMENTWISE,
       " Add Sub Mul Div Pow Min Max Sum Mod And Or Xor Equal Greater Less GreaterOrEqual LessOrEqual "},
      {LayerType::kFILL, " Range ConstantOfShape "},
      {LayerType::kGATHER, " Gather GatherElements GatherND "},
      {LayerType::kGRID_SAMPLE, " GridSample "},
      {LayerType::kIDENTITY, " Identity Dropout "},
      {LayerType::kLOOP_OUTPUT, " Loop Scan LSTM GRU RNN "},
      {LayerType::kLRN, " LRN "},
      {LayerType::kMATRIX_MULTIPLY, " MatMul Gemm "},
      {LayerType::kNMS, " NonMaxSuppression "},
      {LayerType::kNON_ZERO, " NonZero "},
      {LayerType::kNORMALIZATION,
       " LayerNormalization InstanceNormalization GroupNormalization RMSNormalization "},
      {LayerType::kPARAMETRIC_RELU, " PRelu "},
      {LayerType::kPOOLING, " MaxPool AveragePool "},
      {LayerType::kQUANTIZE, " QuantizeLinear "},
      {LayerType::kREDUCE,
       " ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL2 GlobalAveragePool GlobalMaxPool "},
      {LayerType::kRESIZE, " Resize Upsample "},
      {LayerType::kSCALE, " BatchNormalization "},
      {LayerType::kSCATTER, " ScatterElements ScatterND "},
      {LayerType::kSELECT, " Where "},
      {LayerType::kSHAPE, " Shape "},
      {LayerType::kSHUFFLE, " Reshape Transpose Flatten Squeeze Unsqueeze DepthToSpace SpaceToDepth "},
      {LayerType::kSLICE, " Slice Split Pad Expand Tile "},
      {LayerType::kSOFTMAX, " Softmax LogSoftmax "},
      {LayerType::kTOPK, " TopK ArgMax ArgMin "},
      {LayerType::kUNARY, " Exp Log Sqrt Reciprocal Abs Neg Sin Cos Ceil Floor Erf Not Sign Round "}};
  for (const auto& [type, names] : kOperators) {
    if (names.find(" " + op + " ") != std::string_view::npos) return type;
  }
  return LayerType::kPLUGIN;
}

bool names_a_file(const void* data, const std::string& path) { return data == nullptr && !path.empty(); }

Bytes bytes_beside(const void* data, std::size_t size, const std::string& path) {
  Bytes bytes(data, size);
  bytes.path = path;
  return bytes;
}

}  // namespace

bool supports_operator(const Text& name) { return Network::supports(name); }

std::vector<Subgraph> find_subgraphs(const void* data, std::size_t size, const Text& path) {
  const Partition partition = names_a_file(data, path) ? Partition(std::filesystem::path(path.c_str()))
                                                       : Partition(bytes_beside(data, size, path));
  std::vector<Subgraph> subgraphs;
  for (const PartInfo& part : partition.parts())
    subgraphs.push_back({part.is_taken, {part.nodes.begin(), part.nodes.end()}});
  return subgraphs;
}

void Definition::parse(const void* data, std::size_t size, const Text& path, bool marks_outputs) {
  if (parsed) refuse("a network can hold only one ONNX model");
  if (has_implicit_batch && !keeps_implicit_batch && !tensors.empty())
    refuse("an ONNX model needs a network with an explicit batch");
  const Network model = names_a_file(data, path) ? Network(std::filesystem::path(path.c_str()))
                                                 : Network(bytes_beside(data, size, path));
  std::vector<TensorInfo> declared;
  for (const std::string& input : model.inputs()) declared.push_back(model.info(input));
  const auto source = std::make_shared<ParsedModel>(ParsedModel{model.to_onnx()});

  has_implicit_batch = has_implicit_batch && keeps_implicit_batch;
  std::map<std::string, NetworkTensor*> by_name;
  const auto tensor_named = [&](const std::string& tensor_name) -> NetworkTensor* {
    if (tensor_name.empty()) return nullptr;
    NetworkTensor*& tensor = by_name[tensor_name];
    if (tensor == nullptr) (tensor = &add_tensor(tensor_name, nullptr))->parsed_name = tensor_name;
    return tensor;
  };
  for (const TensorInfo& info : declared) {
    NetworkTensor& input = *inputs.emplace_back(tensor_named(info.name));
    input.is_input = true;
    const int skipped = has_implicit_batch && !info.shape.empty() ? 1 : 0;
    input.input_shape.assign(info.shape.begin() + skipped, info.shape.end());
    input.axis_names.assign(info.axes.begin() + skipped, info.axes.end());
    source->input_shapes[info.name] = info.shape;
  }
  for (const NetworkNode& node : model.nodes()) {
    Layer& layer = layers.emplace_back(Layer{this, layer_type_of(node.op), node.name, node.name});
    for (const std::string& input : node.inputs) layer.inputs.push_back(tensor_named(input));
    for (const std::string& output : node.outputs) {
      if (!output.empty()) layer.outputs.emplace_back(tensor_named(output))->producer = &layer;
    }
    layer.parsed_inputs = layer.inputs;
    read_settings(layer, node, model);
  }
  for (const std::string& output : model.outputs()) {
    if (!marks_outputs) break;
    NetworkTensor* tensor = tensor_named(output);
    if (tensor->is_input) {
      tensor->name = name_of_passed_input(output);
      tensor = add_layer(LayerType::kIDENTITY, {tensor}).outputs.front();
      tensor->name = output;
    }
    outputs.push_back(tensor);
  }
  parsed = source;
  probe_.reset();
}

void Definition::replace_initializer(const Text& initializer, const void* data, std::size_t bytes) {
  NetworkTensor* const old = find_tensor(initializer);
  if (old == nullptr || old->is_input || old->producer != nullptr)
    refuse("the model has no initializer named '{}'", initializer);
  const TensorInfo info = probe().network.info(old->parsed_name);
  const TensorView values(data, info.dtype, info.shape);
  if (values.bytes() != bytes || to_native(from_native(info.dtype)) != info.dtype)
    refuse("initializer '{}' is {} of {}, and cannot take {} bytes", initializer, shape_text(info.shape),
           to_string(info.dtype), bytes);
  Layer& constant = add_layer(LayerType::kCONSTANT, {}, {{"shape", {info.shape.begin(), info.shape.end()}}});
  constant.set_weights("constant", {from_native(info.dtype), data, values.count()});
  for (Layer& layer : layers) std::ranges::replace(layer.inputs, old, constant.outputs.front());
  probe_.reset();
}

}  // namespace ingot::trt
