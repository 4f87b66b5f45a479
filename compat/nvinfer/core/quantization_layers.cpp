// The layers that turn floats into 8 or 4 bits, and back.
#include <algorithm>

#include "layer_writer.h"

namespace ingot::trt {
namespace {

// How a scale spreads over a tensor.
struct Scaling {
  Attributes attributes;
  std::optional<Shape> flat_shape;  // The scalar or the vector that ONNX takes; nothing for blocks.
};

Scaling scaling_of(LayerWriter& w, const Shape& x, const Shape& scale) {
  const std::int64_t ones = std::ranges::count(scale, 1);
  if (ones == std::ssize(scale)) return {{}, Shape()};
  if (scale.size() != x.size() && std::ssize(scale) - ones == 1)
    return {{{"axis", w.axis("axis")}}, Shape{-1}};
  if (scale.size() != x.size())
    refuse("its scale, {}, does not fit its input, {}", shape_text(scale), shape_text(x));

  const std::int64_t first_long =
      std::ranges::find_if(scale, [](std::int64_t size) { return size != 1; }) - scale.begin();
  if (std::ssize(scale) - ones == 1 && scale[first_long] == x[first_long])
    return {{{"axis", first_long}}, Shape{-1}};
  const Shape given = w.integers("block_shape");
  Attributes blocks;
  for (std::size_t axis = 0; axis < x.size(); ++axis) {
    const bool is_given = axis < given.size() && given[axis] > 0;
    const std::int64_t size = is_given                         ? given[axis]
                              : x[axis] > 0 && scale[axis] > 0 ? x[axis] / scale[axis]
                                                               : 1;
    if (size == 1) continue;
    if (!blocks.empty()) refuse("its blocks span several axes, and Ingot's span one");
    blocks = {{"axis", axis}, {"block_size", size}};
  }
  return {blocks.empty() ? Attributes{{"axis", -1}, {"block_size", 1}} : blocks, std::nullopt};
}

// The tensor, its scale and its zero point.
std::string write_scaled(LayerWriter& w, const char* op, DType floats, DType quantized,
                         Attributes attributes) {
  Names inputs = {w.input(0), w.cast(w.input(1), floats)};
  if (w.has_input(2)) inputs.push_back(w.cast(w.input(2), quantized));
  Scaling scaling = scaling_of(w, w.shape(inputs[0]), w.shape(inputs[1]));
  for (std::size_t i = 1; scaling.flat_shape && i < inputs.size(); ++i)
    inputs[i] = w.reshape(inputs[i], *scaling.flat_shape);
  attributes.merge(scaling.attributes);
  return w.op(op, inputs, attributes);
}

Names write_quantize(LayerWriter& w) {
  const DType to = w.result_type(DType::i8);
  return {
      write_scaled(w, "QuantizeLinear", w.dtype(w.input(0)), to, {{"output_dtype", static_cast<int>(to)}})};
}

Names write_dequantize(LayerWriter& w) {
  return {write_scaled(w, "DequantizeLinear", w.result_type(DType::f32), w.dtype(w.input(0)), {})};
}

Names write_dynamic_quantize(LayerWriter& w) {
  const std::string x = w.input(0);
  Attributes attributes = {{"output_dtype", static_cast<int>(w.result_type(DType::f4e2m1))},
                           {"scale_type", static_cast<int>(to_native(w.choice<DataType>("scale_type")))}};
  if (w.has("block_shape")) {
    attributes["block_shape"] = w.integers("block_shape");
  } else {
    attributes.insert({{"axis", w.axis("axis")}, {"block_size", w.integer("block_size")}});
  }
  return w.network.add_node(
      {"trt.TRT_DynamicQuantize", {x, w.optional_input(1)}, {"", ""}, attributes, w.layer.name});
}

}  // namespace

LayerFunctions quantization_layers() {
  return {{LayerType::kDEQUANTIZE, write_dequantize},
          {LayerType::kDYNAMIC_QUANTIZE, write_dynamic_quantize},
          {LayerType::kQUANTIZE, write_quantize}};
}

}  // namespace ingot::trt
