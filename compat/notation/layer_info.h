// An engine's steps as TensorRT's detailed inspector describes layers. It needs libingot.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "ingot/error.h"
#include "ingot/outline.h"

namespace ingot::notation {

using Json = nlohmann::ordered_json;

// As TensorRT names a fused layer: "conv1 + relu1".
inline std::string layer_name(const StepInfo& step) {
  std::string name;
  for (auto node = step.nodes.begin(); node != step.nodes.end(); ++node) {
    if (std::find(step.nodes.begin(), node, *node) == node) name += (name.empty() ? "" : " + ") + *node;
  }
  return name.empty() ? step.name : name;
}

// A node's result reads "f16[1, 64, 56, 56]".
inline Json result_json(const OutlineNode& node) {
  const std::size_t bracket = std::min(node.result.find('['), node.result.size());
  const Json sizes = Json::parse(node.result.substr(bracket), nullptr, false);
  return {{"Name", layer_name(node.step)},
          {"Dimensions", sizes.is_array() ? sizes : Json::array()},
          {"Format/Datatype", node.result.substr(0, bracket)}};
}

// At the shapes that the engine was tuned for. Empty if it has no plan for those.
inline std::vector<OutlineNode> typical_nodes(const Engine& engine) try {
  std::map<std::string, TensorView> inputs;
  for (const TensorInfo& input : engine.inputs())
    inputs[input.name] = {nullptr, input.dtype, input.typical_shape};
  return outline(engine, inputs).nodes;
} catch (const Error&) {
  return {};
}

// One object for each of the engine's `steps`.
inline Json detailed_layers(const Engine& engine, const std::vector<StepInfo>& steps) {
  Json layers = Json::array();
  std::vector<OutlineNode> nodes = steps.empty() ? std::vector<OutlineNode>() : typical_nodes(engine);
  for (const StepInfo& step : steps) {
    std::string origins;
    for (const std::string& node : step.nodes) origins += "[ONNX Layer: " + node + "]";
    Json layer = {{"Name", layer_name(step)},   {"LayerType", step.name},      {"Inputs", Json::array()},
                  {"Outputs", Json::array()},   {"Precision", step.precision}, {"TacticName", step.kernel},
                  {"TacticValue", step.kernel}, {"Metadata", origins}};
    const auto own = std::ranges::find_if(nodes, [&](const OutlineNode& node) {
      return node.kind == "step" && node.step.name == step.name && node.step.nodes == step.nodes;
    });
    if (own != nodes.end()) {
      for (const std::size_t source : own->sources) layer["Inputs"].push_back(result_json(nodes[source]));
      layer["Outputs"].push_back(result_json(*own));
      own->kind.clear();  // A later step may look the same.
    }
    layers.push_back(std::move(layer));
  }
  return layers;
}

}  // namespace ingot::notation
