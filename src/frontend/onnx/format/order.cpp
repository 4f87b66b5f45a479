// Exporters leave dead nodes behind, and graph editors leave nodes out of order.
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "frontend/onnx/format/model.h"
#include "frontend/onnx/import.h"

namespace ingot::onnx {
namespace {

// With what its nested graphs read.
Names names_read_by(const NodeProto& node) {
  Names names = node.inputs;
  for (const AttributeProto& attribute : node.attributes) {
    if (!attribute.graph) continue;
    names.insert(names.end(), attribute.graph->outer_names.begin(), attribute.graph->outer_names.end());
  }
  return names;
}

// For each node, and last for the graph's outputs, the nodes that it reads.
using Dependencies = std::vector<std::vector<std::size_t>>;

// A depth-first walk without recursion, since a chain may be very long.
class Walk {
 public:
  Walk(const GraphProto& graph, const Dependencies& reads)
      : graph_(graph), reads_(reads), states_(reads.size(), State::unseen) {}

  void visit(std::size_t root) {
    if (has_seen(root)) return;
    std::vector<std::pair<std::size_t, std::size_t>> path = {{root, 0}};
    states_[root] = State::open;
    while (!path.empty()) {
      const auto [node, position] = path.back();
      if (position == reads_[node].size()) {
        states_[node] = State::done;
        finished.push_back(node);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      const std::size_t next = reads_[node][position];
      if (states_[next] == State::open) {
        fail(Code::bad_model, "node '{}' depends on its own output", graph_.nodes[next].label());
      }
      if (has_seen(next)) continue;
      states_[next] = State::open;
      path.emplace_back(next, 0);
    }
  }

  bool has_seen(std::size_t node) const { return states_[node] != State::unseen; }

  std::vector<std::size_t> finished;

 private:
  enum class State : std::uint8_t { unseen, open, done };
  const GraphProto& graph_;
  const Dependencies& reads_;
  std::vector<State> states_;
};

}  // namespace

std::vector<NodeSummary> nodes_of(const Model& model) {
  std::vector<NodeSummary> summaries;
  for (const NodeProto& node : model.graph.nodes) {
    const Names inputs = names_read_by(node);
    summaries.push_back({node.label(),
                         std::string(node.op_type),
                         {inputs.begin(), inputs.end()},
                         {node.outputs.begin(), node.outputs.end()}});
    std::erase(summaries.back().outputs, "");
  }
  return summaries;
}

void order_nodes(GraphProto& graph) {
  const std::size_t count = graph.nodes.size();
  std::unordered_map<std::string_view, std::size_t> producers;
  std::vector<Names> names_read(count + 1);
  for (std::size_t node = 0; node < count; ++node) {
    names_read[node] = names_read_by(graph.nodes[node]);
    for (const std::string_view name : graph.nodes[node].outputs) {
      if (!name.empty() && !producers.emplace(name, node).second) {
        fail(Code::bad_model, "two nodes make '{}'", name);
      }
    }
  }
  for (const ValueInfoProto& output : graph.outputs) names_read[count].push_back(output.name);

  Dependencies reads(count + 1);
  for (std::size_t node = 0; node <= count; ++node) {
    for (const std::string_view name : names_read[node]) {
      if (const auto found = producers.find(name); found != producers.end())
        reads[node].push_back(found->second);
    }
  }
  Walk live(graph, reads);
  live.visit(count);
  // Starting from each node in turn keeps the file's order wherever it is valid.
  Walk sorted(graph, reads);
  for (std::size_t node = 0; node < count; ++node) {
    if (live.has_seen(node)) sorted.visit(node);
  }

  std::unordered_set<std::string_view> known = {""};
  for (const ValueInfoProto& input : graph.inputs) known.insert(input.name);
  for (const TensorProto& initializer : graph.initializers) known.insert(initializer.name);
  for (const std::size_t node : live.finished) {
    for (const std::string_view name : names_read[node]) {
      if (!producers.contains(name) && known.insert(name).second) graph.outer_names.push_back(name);
    }
  }

  std::vector<NodeProto> nodes;
  nodes.reserve(sorted.finished.size());
  for (const std::size_t node : sorted.finished) nodes.push_back(std::move(graph.nodes[node]));
  graph.nodes = std::move(nodes);
}

}  // namespace ingot::onnx
