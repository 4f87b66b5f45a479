// What a Network adds to a model, and the ONNX of the two together.
#pragma once

#include <deque>

#include "frontend/onnx/format/model.h"
#include "ingot/network.h"

namespace ingot::onnx {

constexpr int kNetworkOpset = 21;
// Holds the functions that let nodes of kNetworkOpset stand in a model of another.
constexpr std::string_view kWrapperDomain = "ingot.network";

// Other inputs, or fewer attributes, for a node of the model.
struct NodeEdit {
  std::vector<std::string> inputs;
  bool is_bypassed = false;  // It has become an Identity.
  std::vector<std::string> removed_attributes = {};
};

// Deques, since the importer keeps views of these.
struct Additions {
  std::deque<NetworkNode> nodes;
  std::deque<std::pair<std::string, Tensor>> constants;
  std::map<std::size_t, NodeEdit> edits;  // By the node's position in the model's graph.
};

// An input or an output. With a name alone, the model's own declaration holds.
struct Edge {
  std::string name;
  std::optional<TensorInfo> type;
};

// "domain.Op" as its two parts.
std::pair<std::string_view, std::string_view> split_operator(std::string_view op);

// These point into their arguments.
TensorProto proto_of(std::string_view name, const Tensor& tensor);
NodeProto proto_of(const NetworkNode& node);
NodeProto edited(NodeProto node, const NodeEdit& edit);

// `model` may be empty. The edges replace its own.
std::string serialize_with(const Model& model, const Additions& additions, const std::vector<Edge>& inputs,
                           const std::vector<Edge>& outputs);

}  // namespace ingot::onnx
