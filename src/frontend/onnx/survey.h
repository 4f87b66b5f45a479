// Which nodes of a model can be imported, when not all can.
#pragma once

#include <optional>

#include "frontend/onnx/import.h"

namespace ingot::onnx {

struct SurveyedNode {
  NodeSummary summary;
  std::string operator_name;
  std::string refusal;       // Empty if it imports.
  bool is_constant = false;  // It imports, and reads only weights and other such nodes.
};

struct SurveyedTensor {
  DType dtype = DType::f32;
  std::optional<Dims> shape;  // Nothing if it rests on a guess.
};

struct Survey {
  std::vector<SurveyedNode> nodes;  // As nodes_of lists them.
  // The inputs and the nodes' results, but for those that are not tensors of a type that Ingot has.
  std::map<std::string, SurveyedTensor> tensors;
  std::set<std::string> weights;
  std::vector<std::string> outputs;
};

// The results of a node that is refused have the types that the model declares. Where it declares none, they
// are taken to be like the node's first input, which a run then checks.
Survey survey(const Model& model, const ImportOptions& options);

// Some of the surveyed nodes as a model of their own, with the weights that they read.
std::string serialize_part(const Model& model, const Survey& survey, std::span<const std::size_t> nodes,
                           std::span<const std::string> inputs, std::span<const std::string> outputs);

}  // namespace ingot::onnx
