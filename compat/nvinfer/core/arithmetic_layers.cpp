// The layers that compute.
#include <algorithm>
#include <limits>
#include <numeric>

#include "layer_writer.h"
#include "plugins.h"

namespace ingot::trt {
namespace {

using nvinfer1::ActivationType;
using nvinfer1::ElementWiseOperation;
using nvinfer1::MatrixOperation;
using nvinfer1::ScaleMode;

Names write_activation(LayerWriter& w) {
  const std::string x = w.input(0);
  const double alpha = w.real("alpha");
  const double beta = w.real("beta");
  const auto scaled = [&](const char* curve) {
    return w.op("Mul", {w.op(curve, {w.op("Mul", {x, w.like(x, beta)})}), w.like(x, alpha)});
  };
  switch (w.choice<ActivationType>("kind")) {
    case ActivationType::kRELU: return {w.op("Relu", {x})};
    case ActivationType::kSIGMOID: return {w.op("Sigmoid", {x})};
    case ActivationType::kTANH: return {w.op("Tanh", {x})};
    case ActivationType::kLEAKY_RELU: return {w.op("LeakyRelu", {x}, {{"alpha", alpha}})};
    case ActivationType::kELU: return {w.op("Elu", {x}, {{"alpha", alpha}})};
    case ActivationType::kSELU: return {w.op("Selu", {x}, {{"alpha", alpha}, {"gamma", beta}})};
    case ActivationType::kSOFTSIGN: return {w.op("Softsign", {x})};
    case ActivationType::kSOFTPLUS: return {scaled("Softplus")};
    case ActivationType::kCLIP: return {w.op("Clip", {x, w.like(x, alpha), w.like(x, beta)})};
    case ActivationType::kHARD_SIGMOID: return {w.op("HardSigmoid", {x}, {{"alpha", alpha}, {"beta", beta}})};
    case ActivationType::kSCALED_TANH: return {scaled("Tanh")};
    case ActivationType::kTHRESHOLDED_RELU: return {w.op("ThresholdedRelu", {x}, {{"alpha", alpha}})};
    case ActivationType::kGELU_ERF: return {w.op("Gelu", {x})};
    case ActivationType::kGELU_TANH: return {w.op("Gelu", {x}, {{"approximate", "tanh"}})};
  }
  refuse("its activation type cannot be {}", w.integer("kind"));
}

Names write_unary(LayerWriter& w) { return {w.op(w.named("kind", kUnaryOperators), {w.input(0)})}; }

// Broadcasting would align operands of different ranks at their ends, and so misplace an implicit batch.
Names of_one_rank(LayerWriter& w, Names operands) {
  if (!w.layer.parsed_name.empty()) return operands;
  for (const std::string& operand : operands) {
    if (w.rank(operand) == w.rank(operands[0])) continue;
    refuse("its inputs have {} and {} axes, but must have the same number",
           w.rank(operands[0]) - w.batch_axes, w.rank(operand) - w.batch_axes);
  }
  return operands;
}

Names write_elementwise(LayerWriter& w) {
  const Names operands = w.unified(of_one_rank(w, {w.input(0), w.input(1)}));
  const std::string name = w.named("kind", kElementwiseOperators);
  if (w.choice<ElementWiseOperation>("kind") != ElementWiseOperation::kFLOOR_DIV)
    return {w.op(name, operands)};
  if (is_floating(w.dtype(operands[0]))) return {w.op("Floor", {w.op("Div", operands)})};
  return {w.op("Div", {w.op("Sub", {operands[0], w.op("Mod", operands)}), operands[1]})};
}

Names write_select(LayerWriter& w) {
  const Names operands = of_one_rank(w, {w.input(0), w.input(1), w.input(2)});
  const Names values = w.unified({operands[1], operands[2]});
  return {w.op("Where", {operands[0], values[0], values[1]})};
}

Names write_parametric_relu(LayerWriter& w) { return {w.op("PRelu", w.unified({w.input(0), w.input(1)}))}; }

Names write_scale(LayerWriter& w) {
  std::string x = w.input(0);
  const Shape sizes = w.shape(x);
  const auto mode = w.choice<ScaleMode>("mode");
  Shape shape;
  if (mode != ScaleMode::kUNIFORM) {
    const std::int64_t axis = w.axis("axis");
    if (axis < 0 || axis >= std::ssize(sizes)) refuse("its input has no axis {}", w.integer("axis"));
    shape.assign(sizes.begin() + axis, sizes.end());
    if (mode == ScaleMode::kCHANNEL) std::fill(shape.begin() + 1, shape.end(), 1);
  }
  for (const auto& [role, name] : {std::pair("scale", "Mul"), {"shift", "Add"}, {"power", "Pow"}}) {
    const nvinfer1::Weights given = w.layer.get_weights(role);
    const auto* floats = static_cast<const float*>(given.values);
    // Programs pass powers of 1 with every batch norm.
    const bool does_nothing = name == std::string_view("Pow") && given.type == DataType::kFLOAT &&
                              floats != nullptr &&
                              std::count(floats, floats + given.count, 1.0F) == given.count;
    if (given.count != 0 && !does_nothing) x = w.op(name, w.unified({x, w.weights(role, shape)}));
  }
  return {x};
}

Names write_softmax(LayerWriter& w) {
  const Shape axes = w.masked_axes("axes");
  if (axes.size() != 1) refuse("it takes one axis, but has {}", axes.size());
  return {w.op("Softmax", {w.input(0)}, {{"axis", axes[0]}})};
}

Names write_ragged_softmax(LayerWriter& w) {
  const Names both = w.batched({w.input(0), w.cast(w.input(1), DType::i64)});
  const std::string& x = both[0];
  const int last = w.rank(x) - 1;
  const std::string is_within = w.op("Less", {w.positions(w.size(x, last), last, w.rank(x)), both[1]});
  const std::string scores =
      w.op("Where", {is_within, x, w.like(x, -std::numeric_limits<double>::infinity())});
  return {w.op("Where", {is_within, w.op("Softmax", {scores}, {{"axis", last}}), w.like(x, 0)})};
}

Names write_reduce(LayerWriter& w) {
  const std::string name =
      w.named("kind", {"ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceMean"});
  return {w.op(name, {w.input(0), w.list(w.masked_axes("axes"))}, {{"keepdims", w.integer("keep_dims")}})};
}

Names write_cumulative(LayerWriter& w) {
  return {w.op("CumSum", {w.input(0), w.input(1)},
               {{"exclusive", w.integer("exclusive")}, {"reverse", w.integer("reverse")}})};
}

Names write_matrix_multiply(LayerWriter& w) {
  Names operands = w.unified({w.input(0), w.input(1)});
  const MatrixOperation operations[] = {w.choice<MatrixOperation>("first"),
                                        w.choice<MatrixOperation>("second")};
  Shape vector_axes;
  for (int side = 0; side < 2; ++side) {
    std::string& x = operands[side];
    if (operations[side] == MatrixOperation::kVECTOR) {
      vector_axes.push_back(side - 2);
      x = w.op("Unsqueeze", {x, w.list({side - 2})});
    }
    if (w.rank(x) - w.batch_axes < 2) refuse("its input {} is not a matrix", side);
    if (operations[side] != MatrixOperation::kTRANSPOSE) continue;
    Shape order(w.rank(x));
    std::iota(order.begin(), order.end(), 0);
    std::iter_swap(order.end() - 1, order.end() - 2);
    x = w.op("Transpose", {x}, {{"perm", order}});
  }
  const std::string product = w.op("MatMul", of_one_rank(w, operands));
  return {vector_axes.empty() ? product : w.op("Squeeze", {product, w.list(vector_axes)})};
}

// [..., C, H, W] to [..., outputs, 1, 1]
Names write_fully_connected(LayerWriter& w) {
  const std::string x = w.input(0);
  const Shape shape = w.shape(x);
  const int leading = static_cast<int>(shape.size()) - 3;
  if (leading < w.batch_axes) refuse("its input must have at least three axes");
  if (std::count(shape.begin() + leading, shape.end(), -1) > 0)
    refuse("the last three axes of its input must be fixed");
  const std::int64_t outputs = w.integer("maps");
  const Shape matrix = {outputs, shape[leading] * shape[leading + 1] * shape[leading + 2]};
  const std::string kernel =
      w.has_input(1) ? w.op("Reshape", {w.input(1), w.list(matrix)}) : w.weights("kernel", matrix);
  const Names operands =
      w.unified({w.op("Flatten", {x}, {{"axis", leading}}), kernel,
                 w.has_input(2) ? w.reshape(w.input(2), {outputs}) : w.weights("bias", {outputs})});
  const std::string product = w.op("Gemm", operands, {{"transB", 1}});
  return {w.op("Reshape", {product, w.join({w.sizes(x, 0, leading), w.list({outputs, 1, 1})})})};
}

Names write_einsum(LayerWriter& w) {
  const Shape letters = w.integers("equation");
  Names operands;
  for (std::size_t i = 0; i < w.layer.inputs.size(); ++i) operands.push_back(w.input(i));
  return {w.op("Einsum", w.unified(operands), {{"equation", std::string(letters.begin(), letters.end())}})};
}

Names write_normalization(LayerWriter& w) {
  const DType dtype = w.dtype(w.input(0));
  const std::string x = w.cast(w.input(0), DType::f32);
  const std::int64_t groups = w.integer("groups");
  const std::string rows = groups == 1 ? x : w.op("Reshape", {x, w.list({0, groups, -1})});
  const std::string axes = w.list(groups == 1 ? w.masked_axes("axes") : Shape{2});
  const std::string centred = w.op("Sub", {rows, w.op("ReduceMean", {rows, axes})});
  const std::string variance = w.op("ReduceMean", {w.op("Mul", {centred, centred}), axes});
  std::string y =
      w.op("Div", {centred, w.op("Sqrt", {w.op("Add", {variance, w.like(x, w.real("epsilon"))})})});
  // With groups, a scale or a bias has one number for each group, or one for each channel.
  const auto apply = [&](const char* name, std::string operand) {
    operand = w.cast(operand, DType::f32);
    const bool is_per_group = groups != 1 && w.shape(operand).at(1) == groups;
    const std::string target =
        w.op("Reshape", {y, is_per_group ? w.list({0, groups, -1}) : w.op("Shape", {x})});
    y = w.op(name, {target, is_per_group ? w.op("Reshape", {operand, w.list({1, groups, 1})}) : operand});
  };
  apply("Mul", w.input(1));
  apply("Add", w.input(2));
  return {w.cast(w.op("Reshape", {y, w.op("Shape", {x})}), dtype)};
}

Names write_cast(LayerWriter& w) {
  const std::string x = w.input(0);
  const DType to = w.result_type(w.dtype(x));
  // On an identity, INT8 asks for quantised storage, and not for truncation.
  const bool is_storage = !w.has("to_type") && to == DType::i8 && is_floating(w.dtype(x));
  return {is_storage ? x : w.cast(x, to)};
}

Names write_plugin(LayerWriter& w) {
  NetworkNode node = node_of(w.layer.plugin);
  for (std::size_t i = 0; i < w.layer.inputs.size(); ++i) node.inputs.push_back(w.input(i));
  node.inputs = w.batched(node.inputs);
  for (std::size_t i = node.inputs.size() - w.layer.shape_input_count; i < node.inputs.size(); ++i)
    node.attributes[kShapeInputs].integers.push_back(static_cast<std::int64_t>(i));
  node.outputs.resize(w.layer.outputs.size());
  node.name = w.layer.name;
  return w.network.add_node(node);
}

}  // namespace

LayerFunctions arithmetic_layers() {
  return {{LayerType::kACTIVATION, write_activation},
          {LayerType::kCAST, write_cast},
          {LayerType::kCUMULATIVE, write_cumulative},
          {LayerType::kEINSUM, write_einsum},
          {LayerType::kELEMENTWISE, write_elementwise},
          {LayerType::kFULLY_CONNECTED, write_fully_connected},
          {LayerType::kIDENTITY, write_cast},
          {LayerType::kMATRIX_MULTIPLY, write_matrix_multiply},
          {LayerType::kNORMALIZATION, write_normalization},
          {LayerType::kPARAMETRIC_RELU, write_parametric_relu},
          {LayerType::kPLUGIN_V2, write_plugin},
          {LayerType::kPLUGIN_V3, write_plugin},
          {LayerType::kRAGGED_SOFTMAX, write_ragged_softmax},
          {LayerType::kREDUCE, write_reduce},
          {LayerType::kSCALE, write_scale},
          {LayerType::kSELECT, write_select},
          {LayerType::kSOFTMAX, write_softmax},
          {LayerType::kUNARY, write_unary}};
}

}  // namespace ingot::trt
