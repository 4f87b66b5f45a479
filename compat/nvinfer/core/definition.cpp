#include "ingot/tensorrt/definition.h"

#include <algorithm>

#include "emitter.h"

namespace ingot::trt {
namespace {

// For the names that TensorRT gives to layers, which calibration caches hold. In the order of LayerType.
constexpr const char* kLayerWords[] = {"Convolution",
                                       "Cast",
                                       "Activation",
                                       "Pooling",
                                       "LRN",
                                       "Scale",
                                       "Softmax",
                                       "Deconvolution",
                                       "Concatenation",
                                       "ElementWise",
                                       "Plugin",
                                       "Unary",
                                       "Padding",
                                       "Shuffle",
                                       "Reduce",
                                       "TopK",
                                       "Gather",
                                       "Matrix Multiply",
                                       "Ragged Softmax",
                                       "Constant",
                                       "Identity",
                                       "PluginV2DynamicExt",
                                       "Slice",
                                       "Shape",
                                       "Parametric ReLU",
                                       "Resize",
                                       "TripLimit",
                                       "Recurrence",
                                       "Iterator",
                                       "LoopOutput",
                                       "Select",
                                       "Fill",
                                       "Quantize",
                                       "Dequantize"};

std::string word_for(LayerType type) {
  const auto number = static_cast<std::size_t>(type);
  if (type == LayerType::kFULLY_CONNECTED) return "Fully Connected";
  return number < std::size(kLayerWords) ? kLayerWords[number] : "Layer";
}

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

}  // namespace

Definition::Definition(int generation, std::uint32_t flags)
    : generation(generation),
      flags(flags),
      has_implicit_batch(generation < 10 && (flags & 1) == 0),
      is_strongly_typed(generation >= 10 && (flags & 2) != 0) {}

Definition::~Definition() = default;

NetworkTensor& Definition::add_tensor(std::string tensor_name, Layer* producer) {
  return tensors.emplace_back(NetworkTensor{this, std::move(tensor_name), producer});
}

NetworkTensor& Definition::add_input(const std::string& input_name, DataType type, const Shape& shape) {
  if (std::ranges::count(inputs, input_name, &NetworkTensor::name) > 0)
    refuse("the network already has an input named '{}'", input_name);
  if (std::ranges::any_of(shape, [&](std::int64_t size) { return size < (has_implicit_batch ? 0 : -1); }))
    refuse("input '{}' cannot have the shape {}", input_name, shape_text(shape));
  NetworkTensor& input = add_tensor(input_name, nullptr);
  input.is_input = input.has_type = true;
  input.type = type;
  input.input_shape = shape;
  inputs.push_back(&input);
  probe_.reset();
  return input;
}

Layer& Definition::add_layer(LayerType type, std::vector<NetworkTensor*> layer_inputs,
                             std::map<std::string, Numbers> settings) {
  for (const NetworkTensor* input : layer_inputs) {
    if (input == nullptr || input->definition != this)
      refuse("a layer's inputs must be tensors of its network");
  }
  const std::string layer_name = fmt::format("(Unnamed Layer* {}) [{}]", layers.size(), word_for(type));
  Layer& layer = layers.emplace_back(
      Layer{this, type, layer_name, {}, std::move(layer_inputs), {}, std::move(settings)});
  if (type == LayerType::kTOPK) {
    layer.outputs = {&add_tensor(layer_name + "_output_1", &layer),
                     &add_tensor(layer_name + "_output_2", &layer)};
  } else if (type != LayerType::kTRIP_LIMIT && type != LayerType::kCONDITION) {
    layer.outputs = {&add_tensor(layer_name + "_output", &layer)};
  }
  if (layer.settings.contains("region")) probe_.reset();
  return layer;
}

Layer& Definition::add_plugin(LayerType type, std::vector<NetworkTensor*> layer_inputs,
                              std::shared_ptr<Plugin> plugin) {
  Layer& layer = add_layer(type, std::move(layer_inputs));
  layer.plugin = std::move(plugin);
  layer.outputs.front()->name += "_0";
  for (int i = 1; i < layer.plugin->output_count(); ++i)
    layer.outputs.push_back(&add_tensor(fmt::format("{}_output_{}", layer.name, i), &layer));
  return layer;
}

void Definition::mark_output(NetworkTensor& tensor) {
  if (tensor.definition != this) refuse("tensor '{}' belongs to another network", tensor.name);
  if (tensor.is_input) refuse("input '{}' cannot be an output too; add an identity layer", tensor.name);
  if (!is_output(tensor)) outputs.push_back(&tensor);
}

void Definition::unmark_output(NetworkTensor& tensor) { std::erase(outputs, &tensor); }

bool Definition::is_output(const NetworkTensor& tensor) const {
  return std::ranges::count(outputs, &tensor) > 0;
}

void Definition::parse(const void* data, std::size_t size, const std::string& path, bool marks_outputs) {
  if (parsed) refuse("a network can hold only one ONNX model");
  if (has_implicit_batch && !keeps_implicit_batch && !tensors.empty())
    refuse("an ONNX model needs a network with an explicit batch");
  Bytes bytes(data, size);
  bytes.path = path;
  const Network model =
      data == nullptr && !path.empty() ? Network(std::filesystem::path(path)) : Network(bytes);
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

NetworkTensor* Definition::find_tensor(const std::string& tensor_name) {
  const auto found = std::ranges::find(tensors, tensor_name, &NetworkTensor::name);
  return found == tensors.end() ? nullptr : &*found;
}

Emitter& Definition::probe() {
  if (!probe_) probe_ = std::make_unique<Emitter>(*this);
  return *probe_;
}

Shape Definition::shape_of(const NetworkTensor& tensor) {
  if (tensor.is_input) return tensor.input_shape;
  Shape shape = probe().network.info(probe().value(tensor)).shape;
  if (has_implicit_batch && !shape.empty()) shape.erase(shape.begin());
  return shape;
}

DataType Definition::type_of(const NetworkTensor& tensor) {
  if (tensor.has_type && (tensor.is_input || is_output(tensor))) return tensor.type;
  return from_native(probe().network.info(probe().value(tensor)).dtype, generation);
}

void Definition::changed(const NetworkTensor& tensor) {
  if (tensor.is_input) probe_.reset();
  if (tensor.parsed_name.empty() && tensor.producer != nullptr) changed(*tensor.producer);
}

void Definition::changed(const Layer& layer) {
  if (probe_ && !probe_->forget(layer)) probe_.reset();
}

}  // namespace ingot::trt
