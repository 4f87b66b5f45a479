// For a framework that hands Ingot what it can run, and keeps the rest. This is in libingot, and not in
// libingot_runtime.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "ingot/engine.h"

namespace ingot {

struct PartitionRules {
  // A part with fewer nodes is left to the caller. Nodes that only compute constants do not count.
  std::size_t min_nodes = 1;
  // Operators and nodes to leave to the caller, by name.
  std::vector<std::string> excluded;
  // Whether each part that needs a computed constant gets a copy of its nodes. Otherwise the first passes it
  // on, and no node is in two parts.
  bool copy_constants = true;
};

struct NodeInfo {
  std::string name;
  std::string operator_name;  // "Conv", "ai.onnx.ml.Scaler"
  std::vector<std::string> outputs;
  std::string refusal;  // Why it is left to the caller. Empty if Ingot can take it.
};

// Nodes that can run in one go, once the parts before them have.
struct PartInfo {
  bool is_taken = false;           // By Ingot. Otherwise it is the caller's.
  std::vector<std::size_t> nodes;  // Indices of Partition::nodes, in the order in which they run.
  // Tensors, by their names in the model. Weights are not among the inputs.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

// An ONNX model, cut into as few parts as its dependencies allow. Safe from any thread.
class INGOT_API Partition {
 public:
  // The options are those of the whole model, and its parts inherit them.
  explicit Partition(const std::filesystem::path& model, const Options& options = {},
                     const PartitionRules& rules = {});
  explicit Partition(const Bytes& model, const Options& options = {}, const PartitionRules& rules = {});

  // Those that an output needs, each after those that it reads.
  const std::vector<NodeInfo>& nodes() const;
  // In the order in which they run. Ingot's and the caller's alternate.
  const std::vector<PartInfo>& parts() const;

  // One of Ingot's parts, built or found in the cache. Engines that run in turn share one arena.
  Engine load(std::size_t part) const;
  // Any part, as an ONNX model that refers to no file.
  Bytes model(std::size_t part) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

// A node of any framework's graph.
struct GraphNode {
  bool is_taken = false;
  std::vector<std::size_t> reads;  // Earlier nodes.
};

// How Partition cuts, for a graph that is not ONNX: the nodes of each part. All in a part are taken, or none.
INGOT_API std::vector<std::vector<std::size_t>> group_nodes(const std::vector<GraphNode>& nodes);

}  // namespace ingot
