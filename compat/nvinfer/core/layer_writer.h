// One layer, as the function that turns it into ONNX nodes sees it.
#pragma once

#include "emitter.h"

namespace ingot::trt {

// Names stand for tensors that have the batch as their first axis, even where TensorRT leaves it implicit.
class LayerWriter {
 public:
  LayerWriter(Emitter& emitter, const Layer& layer)
      : emitter(emitter),
        network(emitter.network),
        layer(layer),
        batch_axes(emitter.definition.has_implicit_batch ? 1 : 0) {}

  // ---- The layer

  bool has_input(std::size_t index) const {
    return index < layer.inputs.size() && layer.inputs[index] != nullptr;
  }
  std::string input(std::size_t index);
  // As i64, and without an implicit batch.
  std::string shape_input(std::size_t index);
  bool has(const std::string& key) const { return layer.settings.contains(key); }
  double real(const std::string& key) const;
  std::int64_t integer(const std::string& key) const { return static_cast<std::int64_t>(real(key)); }
  Shape integers(const std::string& key) const;
  template <class Enum>
  Enum choice(const std::string& key) const {
    return static_cast<Enum>(integer(key));
  }
  // The entry of `names` that the setting numbers.
  std::string named(const std::string& key, std::initializer_list<const char*> names) const;
  // The axes of the setting's bit mask.
  Shape masked_axes(const std::string& key) const;
  std::int64_t axis(const std::string& key) const;
  // The type that its setting or its output asks for.
  DType result_type(DType fallback) const;
  // Empty if the layer has none in that role.
  std::string weights(const std::string& role, const Shape& shape);

  // ---- Tensors

  Shape shape(const std::string& x) const { return network.info(x).shape; }
  int rank(const std::string& x) const { return static_cast<int>(shape(x).size()); }
  DType dtype(const std::string& x) const { return network.info(x).dtype; }
  std::string op(const std::string& name, const Names& inputs, const Attributes& attributes = {});
  std::string list(const Shape& values) { return network.add_integers(values); }
  std::string like(const std::string& x, double value) { return network.add_scalar(value, dtype(x)); }
  std::string cast(const std::string& x, DType to);
  // The sizes of the axes [first, last), as a vector.
  std::string sizes(const std::string& x, int first, int last);
  std::string join(const Names& vectors) { return op("Concat", vectors, {{"axis", 0}}); }
  // In one type, as TensorRT lets floats of several widths meet. Empty names stay.
  Names unified(Names tensors);
  // A constant has a batch of 1. Where the batch is implicit, this gives all of them the largest.
  Names batched(Names tensors);
  // The type of shapes: i32 before generation 10.
  DType shape_type() const { return emitter.definition.generation < 10 ? DType::i32 : DType::i64; }

  Emitter& emitter;
  Network& network;
  const Layer& layer;
  const int batch_axes;
};

using LayerFunction = Names (*)(LayerWriter&);
using LayerFunctions = std::map<LayerType, LayerFunction>;

LayerFunctions arithmetic_layers();
LayerFunctions shape_layers();
LayerFunctions window_layers();

}  // namespace ingot::trt
