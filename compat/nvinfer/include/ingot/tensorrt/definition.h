// A network as TensorRT has it: layers that can be changed after they are added.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "ingot/tensorrt/plugin.h"

namespace ingot {
namespace trt {

class Definition;
class Emitter;
struct Layer;
struct ParsedModel;

// Every setting of a layer is a list of these.
using Numbers = std::vector<double>;

// Change it freely, and then call Definition::changed.
struct NetworkTensor {
  Definition* definition = nullptr;
  Text name;
  Layer* producer = nullptr;
  Text parsed_name;  // Its name in the ONNX model, if it comes from one.
  bool is_input = false;
  Shape input_shape;
  std::vector<Text> axis_names;
  // It holds for an input, an output, and the result of an identity or a quantisation.
  bool has_type = false;
  nvinfer1::DataType type = nvinfer1::DataType::kFLOAT;
  float range = 0;  // The largest magnitude, for INT8. Zero if it is not set.
  std::uint32_t allowed_formats = ~0U;
  bool is_on_host = false;
  bool is_debugged = false;
};

struct INGOT_TRT_API Layer {
  // A setting that was never set has TensorRT's default.
  Numbers get(const Text& key) const;
  void set(const Text& key, Numbers values);
  // The roles are "kernel", "bias", "shift", "scale", "power" and "constant". The values are borrowed.
  nvinfer1::Weights get_weights(const Text& role) const;
  void set_weights(const Text& role, nvinfer1::Weights values);
  // Null takes an optional input away.
  void set_input(int index, NetworkTensor* tensor);
  void set_output_type(int index, nvinfer1::DataType output_type);

  Definition* definition = nullptr;
  nvinfer1::LayerType type = nvinfer1::LayerType::kIDENTITY;
  Text name;
  Text parsed_name;                    // Set for a node of an ONNX model.
  std::vector<NetworkTensor*> inputs;  // Null where an optional one is left out.
  std::vector<NetworkTensor*> outputs;
  std::map<Text, Numbers> settings;
  std::map<Text, nvinfer1::Weights> weights;
  // These hold for an identity, a quantisation and a fill.
  std::map<int, nvinfer1::DataType> output_types;
  std::shared_ptr<Plugin> plugin;
  std::size_t shape_input_count = 0;  // Of a plugin. They follow its other inputs.

  // Of a node of an ONNX model: what it read there, and whether its settings say all that it does. Once one
  // of them changes, it is written like any other layer, in the node's place.
  std::vector<NetworkTensor*> parsed_inputs;
  bool has_settings = true;
  bool is_rewritten = false;
  mutable std::vector<std::shared_ptr<const void>> lent;  // The weights that get_weights gave.
};

// The role of an RNN's weights. `index` counts its layers and their directions.
inline Text gate_role(int index, nvinfer1::RNNGateType gate, bool is_for_input, bool is_bias) {
  return Text(is_for_input ? "W" : "R") + (is_bias ? "b" : "") + " of gate " +
         text_of(static_cast<int>(gate)) + " of layer " + text_of(index);
}

// Nodes of an ONNX model that follow one another, by their positions among those that its outputs need.
struct Subgraph {
  bool is_supported;
  std::vector<std::int64_t> nodes;
};

// The arguments are those of Definition::parse.
INGOT_TRT_API std::vector<Subgraph> find_subgraphs(const void* data, std::size_t size, const Text& path);
INGOT_TRT_API bool supports_operator(const Text& name);

class INGOT_TRT_API Definition {
 public:
  // `flags` are those of createNetworkV2, whose meaning depends on the generation.
  Definition(int generation, std::uint32_t flags);
  Definition(const Definition&) = delete;
  Definition& operator=(const Definition&) = delete;
  ~Definition();

  NetworkTensor& add_input(const Text& name, nvinfer1::DataType type, const Shape& shape);
  Layer& add_layer(nvinfer1::LayerType type, std::vector<NetworkTensor*> layer_inputs,
                   std::map<Text, Numbers> settings = {});
  Layer& add_plugin(nvinfer1::LayerType type, std::vector<NetworkTensor*> layer_inputs,
                    std::shared_ptr<Plugin> plugin, const std::vector<NetworkTensor*>& shape_inputs = {});
  // The layers of one loop or conditional share this number, as their setting "region".
  int add_region() { return regions_++; }
  void mark_output(NetworkTensor& tensor);
  void unmark_output(NetworkTensor& tensor);
  bool is_output(const NetworkTensor& tensor) const;
  // Only a tensor that no layer reads.
  void remove_tensor(NetworkTensor& tensor);
  void set_input_shape(NetworkTensor& input, const Shape& shape);
  // Programs seldom see that a setter failed, so the network can no longer be built.
  void note_refused_edit(const Text& reason);

  // Adds an ONNX model's inputs, nodes and outputs. With no data, it reads the file at `path`; otherwise
  // weights in separate files are sought beside that.
  void parse(const void* data, std::size_t size, const Text& path, bool marks_outputs = true);
  // Gives a parsed model's weights other values, which are borrowed.
  void replace_initializer(const Text& initializer, const void* data, std::size_t bytes);
  // Null if there is none.
  NetworkTensor* find_tensor(const Text& name);

  // Without the batch, where that is implicit. They fail if a layer before the tensor is wrong.
  Shape shape_of(const NetworkTensor& tensor);
  nvinfer1::DataType type_of(const NetworkTensor& tensor);
  void changed(const NetworkTensor& tensor);
  void changed(const Layer& layer);

  const int generation;
  const std::uint32_t flags;
  bool has_implicit_batch;
  // Whether `parse` leaves the batch implicit. Each of the model's inputs must then begin with the size
  // "batch".
  bool keeps_implicit_batch = false;
  const bool is_strongly_typed;
  Text name = "Unnamed Network 0";
  std::deque<NetworkTensor> tensors;
  std::deque<Layer> layers;
  std::vector<NetworkTensor*> inputs;
  std::vector<NetworkTensor*> outputs;
  std::map<const void*, Text> weight_names;  // By their values' address.
  std::shared_ptr<const ParsedModel> parsed;
  Text refused_edit;  // The first.

 private:
  friend struct Layer;
  NetworkTensor& add_tensor(Text tensor_name, Layer* producer);
  void add_outputs(Layer& layer);
  Emitter& probe();

  int regions_ = 0;
  std::unique_ptr<Emitter> probe_;  // The network as far as shapes were asked for.
};

}  // namespace trt
}  // namespace ingot
