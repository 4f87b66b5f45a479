#include "builder/weights/torch_names.h"

#include <algorithm>
#include <sstream>

#include "base/text.h"
#include "frontend/onnx/specialize.h"

namespace ingot::builder {
namespace {

constexpr std::string_view kBiasSuffix = ".bias";

// "/blocks/blocks.0/fc/MatMul" is in the module "blocks.0.fc": a numbered module repeats its parent's name.
std::string module_of(const std::string& node) {
  if (!node.starts_with('/') || !node.ends_with("/MatMul")) return {};
  std::vector<std::string> path;
  std::istringstream parts(node.substr(1, node.rfind('/')));
  for (std::string part; std::getline(parts, part, '/');) {
    if (!path.empty() && part.starts_with(path.back() + ".")) path.pop_back();
    path.push_back(part);
  }
  return join(path, ".");
}

}  // namespace

std::map<std::string, std::string> linear_weights_by_torch_name(const onnx::Model& model) {
  std::map<std::string, std::size_t> ranks;  // Of the initializers.
  for (const onnx::Declaration& declared : onnx::declared_initializers(model))
    ranks[declared.name] = declared.shape.size();
  const auto has_rank = [&](const std::string& name, std::size_t rank) {
    return ranks.contains(name) && ranks[name] == rank;
  };

  const std::vector<onnx::NodeSummary> nodes = onnx::nodes_of(model);
  std::map<std::string, std::string> biased_modules;  // By the tensor that the bias is added to.
  for (const onnx::NodeSummary& node : nodes) {
    if (node.op_type != "Add" || node.inputs.size() != 2) continue;
    for (const int side : {0, 1}) {
      const std::string& bias = node.inputs[side];
      if (has_rank(bias, 1) && bias.ends_with(kBiasSuffix))
        biased_modules[node.inputs[1 - side]] = bias.substr(0, bias.size() - kBiasSuffix.size());
    }
  }

  std::map<std::string, std::set<std::string>> modules;  // By initializer.
  for (const onnx::NodeSummary& node : nodes) {
    if (node.op_type != "MatMul" || node.inputs.size() != 2 || !has_rank(node.inputs[1], 2)) continue;
    const auto biased = biased_modules.find(node.outputs.front());
    const std::string by_name = module_of(node.label);
    // An exporter merges equal biases, so a node's name is the surer.
    modules[node.inputs[1]].insert(by_name.empty() && biased != biased_modules.end() ? biased->second
                                                                                     : by_name);
  }

  // A name must stand for one initializer, and that for no other module.
  std::map<std::string, std::string> weights;
  std::set<std::string> ambiguous;
  for (const auto& [initializer, names] : modules) {
    const std::string name = *names.begin() + ".weight";
    if (names.size() > 1 || names.begin()->empty() || ranks.contains(name)) continue;
    if (!weights.emplace(name, initializer).second) ambiguous.insert(name);
  }
  std::erase_if(weights, [&](const auto& weight) { return ambiguous.contains(weight.first); });
  return weights;
}

}  // namespace ingot::builder
