#include "builder/partition/cut.h"

#include <algorithm>

namespace ingot::builder {
namespace {

class Cutter {
 public:
  Cutter(onnx::Survey& survey, const PartitionRules& rules)
      : survey_(survey), nodes_(survey.nodes), rules_(rules), reads_(nodes_.size()) {
    std::map<std::string_view, std::size_t> producers;
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      for (const std::string& name : nodes_[node].summary.inputs) {
        if (const auto found = producers.find(name); found != producers.end())
          reads_[node].push_back(found->second);
      }
      for (const std::string& name : nodes_[node].summary.outputs) producers[name] = node;
    }
  }

  std::vector<PartInfo> run() {
    refuse_excluded();
    for (;;) {
      std::vector<PartInfo> parts = group();
      add_constants(parts);
      find_borders(parts);
      bool is_settled = true;
      for (const PartInfo& part : parts) {
        if (part.is_taken && (refuse_if_small(part) || refuse_at_bad_borders(part))) is_settled = false;
      }
      if (is_settled) return parts;
    }
  }

 private:
  void refuse(std::size_t node, const std::string& reason) {
    if (nodes_[node].refusal.empty()) nodes_[node].refusal = reason;
    nodes_[node].is_constant = false;
  }

  void refuse_excluded() {
    const auto is_excluded = [&](const std::string& name) {
      return std::ranges::find(rules_.excluded, name) != rules_.excluded.end();
    };
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      const onnx::NodeSummary& summary = nodes_[node].summary;
      if (is_excluded(summary.label) || is_excluded(summary.op_type) ||
          is_excluded(nodes_[node].operator_name)) {
        refuse(node, "it is excluded");
      }
    }
  }

  // All but the nodes that compute constants, which follow their readers.
  std::vector<PartInfo> group() {
    std::vector<GraphNode> graph;
    std::vector<std::size_t> members;
    std::vector<std::size_t> position(nodes_.size());
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      GraphNode entry = {nodes_[node].refusal.empty()};
      for (const std::size_t read : reads_[node]) {
        if (!nodes_[read].is_constant) entry.reads.push_back(position[read]);
      }
      if (!entry.reads.empty()) nodes_[node].is_constant = false;
      if (nodes_[node].is_constant) continue;
      position[node] = graph.size();
      graph.push_back(std::move(entry));
      members.push_back(node);
    }
    std::vector<PartInfo> parts;
    for (const std::vector<std::size_t>& group : group_nodes(graph)) {
      PartInfo& part = parts.emplace_back(graph[group.front()].is_taken);
      for (const std::size_t entry : group) part.nodes.push_back(members[entry]);
    }
    return parts;
  }

  void add_constants(std::vector<PartInfo>& parts) const {
    std::set<std::size_t> placed;
    for (PartInfo& part : parts) {
      if (rules_.copy_constants) placed.clear();
      for (std::size_t i = 0; i < part.nodes.size(); ++i) {
        for (const std::size_t read : reads_[part.nodes[i]]) {
          if (nodes_[read].is_constant && placed.insert(read).second) part.nodes.push_back(read);
        }
      }
      std::ranges::sort(part.nodes);
    }
  }

  void find_borders(std::vector<PartInfo>& parts) const {
    std::set<std::string> wanted(survey_.outputs.begin(), survey_.outputs.end());
    for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
      std::set<std::string_view> known;
      for (const std::size_t node : part->nodes) {
        for (const std::string& name : nodes_[node].summary.inputs) {
          if (!survey_.weights.contains(name) && known.insert(name).second) part->inputs.push_back(name);
        }
        for (const std::string& name : nodes_[node].summary.outputs) {
          known.insert(name);
          if (wanted.contains(name)) part->outputs.push_back(name);
        }
      }
      wanted.insert(part->inputs.begin(), part->inputs.end());
    }
    for (const std::string& name : survey_.outputs) {
      if (!parts.empty() && survey_.weights.contains(name)) parts.back().outputs.push_back(name);
    }
  }

  bool refuse_if_small(const PartInfo& part) {
    const auto is_work = [&](std::size_t node) { return !nodes_[node].is_constant; };
    if (std::ranges::count_if(part.nodes, is_work) >= rules_.min_nodes) return false;
    for (const std::size_t node : part.nodes) {
      if (is_work(node))
        refuse(node, fmt::format("its part would have fewer than {} nodes", rules_.min_nodes));
    }
    return true;
  }

  // Only tensors pass between parts.
  bool refuse_at_bad_borders(const PartInfo& part) {
    bool has_refused = false;
    const auto check = [&](std::size_t node, const auto& names, const std::vector<std::string>& border) {
      for (const std::string& name : names) {
        if (survey_.tensors.contains(name) || std::ranges::find(border, name) == border.end()) continue;
        refuse(node, fmt::format("'{}' is not a tensor, and would pass between parts", name));
        has_refused = true;
      }
    };
    for (const std::size_t node : part.nodes) {
      check(node, nodes_[node].summary.inputs, part.inputs);
      check(node, nodes_[node].summary.outputs, part.outputs);
    }
    return has_refused;
  }

  const onnx::Survey& survey_;
  std::vector<onnx::SurveyedNode>& nodes_;
  const PartitionRules& rules_;
  std::vector<std::vector<std::size_t>> reads_;
};

}  // namespace

std::vector<PartInfo> cut(onnx::Survey& survey, const PartitionRules& rules) {
  return Cutter(survey, rules).run();
}

}  // namespace ingot::builder
