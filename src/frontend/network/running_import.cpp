#include "frontend/network/running_import.h"

#include <algorithm>

#include "base/error.h"
#include "frontend/onnx/operators.h"

namespace ingot::network {

void RunningImport::add_input(const NetworkInput& input) {
  const TensorInfo& info = input.info;
  onnx::ValueInfoProto declared = {.name = keep(info.name), .shape = std::vector<onnx::DimensionProto>()};
  for (std::size_t axis = 0; axis < info.shape.size(); ++axis)
    declared.shape->push_back({info.shape[axis], keep(info.axes[axis])});
  const Value value = graph_.add_input(info.name, {info.dtype, *shapes_.shape_of(declared)});
  scope_.define(declared.name, value);
  scope_.define(keep(input.inner_name), value);
}

void RunningImport::add_model() {
  try {
    scope_.run(model_.graph);
  } catch (const Error& error) {
    if (error.code() == Code::cancelled) throw;
    if (!is_specialized() && dynamic_cast<const onnx::NotConstant*>(&error) == nullptr) throw;
  }
  model_.opsets[""] = onnx::kNetworkOpset;
}

void RunningImport::add_edited_model(const onnx::Additions& additions) {
  onnx::GraphProto all = {.nodes = model_.graph.nodes};
  for (const auto& [position, edit] : additions.edits)
    all.nodes[position] = edited(all.nodes[position], edit);
  for (const NetworkNode& node : additions.nodes) all.nodes.push_back(onnx::proto_of(node));
  for (const onnx::NodeProto& node : all.nodes) {
    for (const std::string_view output : node.outputs) all.outputs.push_back({output});
  }
  order_nodes(all);

  scope_.run(parts_.emplace_back(onnx::GraphProto{.initializers = model_.graph.initializers}));
  int& opset = model_.opsets.try_emplace("", onnx::kNetworkOpset).first->second;
  const int own_opset = opset;
  for (onnx::NodeProto& node : all.nodes) {
    const bool is_added = node.message.empty();
    opset = is_added ? onnx::kNetworkOpset : own_opset;
    try {
      scope_.run(parts_.emplace_back(onnx::GraphProto{.nodes = {std::move(node)}}));
    } catch (const Error& error) {
      if (error.code() == Code::cancelled) throw;
      if (!failure_) failure_.emplace(error.code(), error.what());
    }
  }
  opset = onnx::kNetworkOpset;
}

void RunningImport::add_constant(const std::string& name, const Tensor& tensor) {
  scope_.define(name,
                constant(graph_, Array::borrow(tensor.dtype, tensor.shape, tensor.data, tensor.owner), name));
}

void RunningImport::add_node(const NetworkNode& node) {
  scope_.run(parts_.emplace_back(onnx::GraphProto{.nodes = {onnx::proto_of(node)}}));
}

Value RunningImport::find(const std::string& tensor) {
  try {
    return scope_.find(keep(tensor)).tensor;
  } catch (const Error&) {
    return {};
  }
}

bool RunningImport::is_specialized() const {
  return std::ranges::any_of(model_.graph.inputs, [](const onnx::ValueInfoProto& input) {
    return input.is_sequence || input.is_optional || !input.shape;
  });
}

}  // namespace ingot::network
