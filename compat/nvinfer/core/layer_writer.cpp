#include "layer_writer.h"

#include <algorithm>

namespace ingot::trt {
namespace {

// TensorRT has two elements of 4 bits in a byte, the first in the low bits. Ingot gives each a byte.
Tensor unpacked(const Tensor& packed) {
  const Tensor elements = Tensor::allocate(packed.dtype, packed.shape);
  for (std::int64_t i = 0; i < packed.count(); ++i) {
    const int bits = packed.as<const std::uint8_t>()[i / 2] >> (i % 2 * 4) & 0xF;
    elements.as<std::int8_t>()[i] =
        static_cast<std::int8_t>(packed.dtype == DType::i4 && bits >= 8 ? bits - 16 : bits);
  }
  return elements;
}

}  // namespace

std::string LayerWriter::input(std::size_t index) {
  if (!has_input(index)) refuse("it lacks its input {}", index);
  used_inputs_.insert(index);
  const NetworkTensor& tensor = *layer.inputs[index];
  const std::string value = emitter.value(tensor);
  return dtype(value) == DType::i64 ? cast(value, shape_type()) : value;
}

void LayerWriter::check_all_used(const Names& results) const {
  for (std::size_t index = 0; index < layer.inputs.size(); ++index) {
    if (has_input(index) && !used_inputs_.contains(index))
      refuse("with its settings, it takes no input {}", index);
  }
  for (const auto& [index, asked] : layer.output_types) {
    if (!only_chooses_storage(asked, dtype(results[index])))
      refuse("its output {} is {}, and cannot be {}; add a cast", index, to_string(dtype(results[index])),
             to_string(to_native(asked)));
  }
}

std::string LayerWriter::positions(const std::string& count, int axis, int rank) {
  Shape along(rank, 1);
  along[axis] = -1;
  return reshape(op("Range", {like(count, 0), count, like(count, 1)}), along);
}

std::string LayerWriter::shape_input(std::size_t index) {
  const std::string value = cast(input(index), DType::i64);
  return batch_axes == 0 ? value : op("Gather", {value, network.add_scalar(0, DType::i64)});
}

double LayerWriter::real(const std::string& key) const {
  const Numbers values = layer.get(key);
  if (values.size() != 1) refuse("its {} must be one number", key);
  return values.front();
}

Shape LayerWriter::integers(const std::string& key) const {
  Shape values;
  for (const double value : layer.get(key))
    values.push_back(static_cast<std::int64_t>(std::clamp(value, -0x1p62, 0x1p62)));
  return values;
}

std::string LayerWriter::named(const std::string& key, std::span<const char* const> names) const {
  const std::int64_t number = integer(key);
  if (number < 0 || number >= std::ssize(names)) refuse("its {} cannot be {}", key, number);
  return names[number];
}

Shape LayerWriter::masked_axes(const std::string& key) const {
  Shape axes;
  for (int bit = 0; bit < 32; ++bit) {
    if ((integer(key) >> bit & 1) != 0) axes.push_back(bit + batch_axes);
  }
  if (axes.empty()) refuse("its {} names no axis", key);
  return axes;
}

std::int64_t LayerWriter::axis(const std::string& key) const {
  return integer(key) < 0 ? integer(key) : integer(key) + batch_axes;
}

DType LayerWriter::result_type(DType fallback) const {
  if (has("to_type")) return to_native(choice<DataType>("to_type"));
  if (layer.output_types.contains(0)) return to_native(layer.output_types.at(0));
  return layer.outputs[0]->has_type ? to_native(layer.outputs[0]->type) : fallback;
}

std::string LayerWriter::weights(const std::string& role, const Shape& shape) {
  // Not Layer::get_weights, which would ask the network that is being written.
  const nvinfer1::Weights given = layer.weights.contains(role) ? layer.weights.at(role) : nvinfer1::Weights{};
  if (given.count == 0 && role != "constant") return {};
  Tensor tensor({given.values, to_native(given.type), shape}, nullptr);
  if (tensor.count() != given.count) {
    refuse("it has {} {} weights, but needs {} ({})", given.count, role, tensor.count(), shape_text(shape));
  }
  if (given.type == DataType::kINT4 || given.type == DataType::kFP4) tensor = unpacked(tensor);
  if (!emitter.keeps_names) return network.add_constant(tensor);

  // Weights with a name are one initializer, however many layers have them, so that a refit changes all.
  const auto named = emitter.definition.weight_names.find(given.values);
  std::string& stored = emitter.layer_weights[layer.name][role];
  if (named == emitter.definition.weight_names.end())
    return stored = network.add_constant(tensor, emitter.name_if_free(layer.name + " " + role));
  std::string& shared = emitter.named_weights[given.values];
  if (shared.empty()) shared = network.add_constant(tensor, emitter.name_if_free(named->second));
  stored = shared;
  return op("Reshape", {shared, list(shape)});
}

std::string LayerWriter::op(const std::string& name, const Names& inputs, const Attributes& attributes) {
  return network.add(name, inputs, attributes, layer.name);
}

std::string LayerWriter::cast(const std::string& x, DType to) {
  return dtype(x) == to ? x : op("Cast", {x}, {{"to", static_cast<int>(to)}});
}

std::string LayerWriter::sizes(const std::string& x, int first, int last) {
  return op("Shape", {x}, {{"start", first}, {"end", last}});
}

Names LayerWriter::unified(Names tensors) {
  std::set<DType> types;
  for (const std::string& tensor : tensors) {
    if (!tensor.empty()) types.insert(dtype(tensor));
  }
  if (types.size() <= 1) return tensors;
  const DType common = std::ranges::any_of(types, is_floating) ? DType::f32
                       : types.contains(DType::i64)            ? DType::i64
                                                               : DType::i32;
  for (std::string& tensor : tensors) {
    if (!tensor.empty()) tensor = cast(tensor, common);
  }
  return tensors;
}

Names LayerWriter::batched(Names tensors) {
  if (batch_axes == 0) return tensors;
  const std::string batch = sizes(network.inputs().at(0), 0, 1);
  for (std::string& tensor : tensors) {
    if (shape(tensor).front() == 1)
      tensor = op("Expand", {tensor, join({batch, list(Shape(rank(tensor) - 1, 1))})});
  }
  return tensors;
}

}  // namespace ingot::trt
