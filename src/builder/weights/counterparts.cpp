#include "builder/weights/counterparts.h"

#include <algorithm>

#include "base/error.h"

namespace ingot::builder {
namespace {

using Nodes = std::vector<onnx::NodeSummary>;

// An exporter shares equal weights through Identity nodes, so those come and go with the weights.
Nodes computing_nodes(const onnx::Model& model) {
  Nodes nodes = onnx::nodes_of(model);
  std::erase_if(nodes,
                [](const auto& node) { return node.op_type == "Identity" || node.op_type == "Constant"; });
  return nodes;
}

std::string describe_node(const Nodes& nodes, size_t index) {
  if (index >= nodes.size()) return "no further node";
  return fmt::format("node '{}' ({})", nodes[index].label, nodes[index].op_type);
}

}  // namespace

Counterparts::Counterparts(const onnx::Model& old, const onnx::Model& given, const std::string& name) {
  const Nodes before = computing_nodes(old);
  const Nodes after = computing_nodes(given);
  for (size_t i = 0; i < std::max(before.size(), after.size()); ++i) {
    if (i >= std::min(before.size(), after.size()) || before[i].op_type != after[i].op_type) {
      fail(Code::bad_argument, "{} is another graph: it has {} where the engine has {}; build it instead",
           name, describe_node(after, i), describe_node(before, i));
    }
    nodes_[before[i].label] = after[i].label;
    for (size_t k = 0; k < std::min(before[i].outputs.size(), after[i].outputs.size()); ++k)
      tensors_[before[i].outputs[k]] = after[i].outputs[k];
  }
  for (const onnx::Declaration& input : onnx::declared_inputs(old)) tensors_[input.name] = input.name;
}

std::optional<std::string> Counterparts::find(const Names& names, const std::string& name) const {
  if (const auto found = names.find(name); found != names.end()) return found->second;
  // "tensor#1" is another arrangement of a tensor, and "node/inner" lies within a function.
  for (size_t end = name.size(); end-- > 0;) {
    if (name[end] != '#' && name[end] != '/') continue;
    const Names& stems = name[end] == '#' ? names : nodes_;
    if (const auto found = stems.find(name.substr(0, end)); found != stems.end())
      return found->second + name.substr(end);
  }
  return std::nullopt;
}

void Counterparts::rename(Options& options) const {
  for (std::vector<std::string>* list : {&options.keep_fp32, &options.calibration.float_layers}) {
    // A node within a branch or a loop has no pair, and keeps its name; the build then checks it.
    for (std::string& node : *list) node = find(nodes_, node).value_or(node);
  }
  std::map<std::string, TensorRange> ranges;
  for (auto& [tensor, range] : options.calibration.ranges) {
    if (const std::optional<std::string> name = find(tensors_, tensor)) ranges[*name] = std::move(range);
  }
  options.calibration.ranges = std::move(ranges);
}

}  // namespace ingot::builder
