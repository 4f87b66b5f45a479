// One layer, as the function that turns it into ONNX nodes sees it.
#pragma once

#include <array>
#include <span>

#include "emitter.h"

namespace ingot::trt {

// In the order of ElementWiseOperation, and of UnaryOperation.
inline constexpr std::array kElementwiseOperators = {"Add", "Mul", "Max", "Min", "Sub",   "Div",     "Pow",
                                                     "Div", "And", "Or",  "Xor", "Equal", "Greater", "Less"};
inline constexpr std::array kUnaryOperators = {
    "Exp",   "Log",  "Sqrt", "Reciprocal", "Abs",   "Neg",   "Sin",   "Cos",   "Tan",
    "Sinh",  "Cosh", "Asin", "Acos",       "Atan",  "Asinh", "Acosh", "Atanh", "Ceil",
    "Floor", "Erf",  "Not",  "Sign",       "Round", "IsInf", "IsNaN"};

// In ONNX an index out of range is an error. In TensorRT it reads zero, or writes nothing.
inline Attributes::value_type unchecked() { return {"ingot_unchecked", 1}; }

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
  std::string optional_input(std::size_t index) { return has_input(index) ? input(index) : ""; }
  // For an input that cannot change the result, or that another function reads.
  void ignore_input(std::size_t index) { used_inputs_.insert(index); }
  // Fails if the layer has an input that was not read, or asks for a type that its results lack.
  void check_all_used(const Names& results) const;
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
  std::string named(const std::string& key, std::span<const char* const> names) const;
  std::string named(const std::string& key, std::initializer_list<const char*> names) const {
    return named(key, std::span(names.begin(), names.size()));
  }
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
  std::string size(const std::string& x, int axis) {
    return op("Gather", {op("Shape", {x}), network.add_scalar(axis, DType::i64)});
  }
  // 0, 1, ..., count - 1, along one axis of `rank`.
  std::string positions(const std::string& count, int axis, int rank);
  std::string reshape(const std::string& x, const Shape& to) { return op("Reshape", {x, list(to)}); }
  std::string transpose(const std::string& x, const Shape& order) {
    return op("Transpose", {x}, {{"perm", order}});
  }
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

 private:
  std::set<std::size_t> used_inputs_;
};

using LayerFunction = Names (*)(LayerWriter&);
using LayerFunctions = std::map<LayerType, LayerFunction>;

LayerFunctions arithmetic_layers();
LayerFunctions quantization_layers();
LayerFunctions selection_layers();
LayerFunctions sequence_layers();
LayerFunctions shape_layers();
LayerFunctions window_layers();

}  // namespace ingot::trt
