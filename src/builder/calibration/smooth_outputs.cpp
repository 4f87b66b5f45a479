#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/dtype.h"
#include "builder/calibration/trial.h"
#include "ir/build.h"
#include "ir/ops/views.h"

namespace ingot::builder {
namespace {

// Which nodes follow a layer, and which of those follow a choice that was made from a layer's results.
struct Lineage {
  explicit Lineage(const Graph& graph) {
    for (const Node* node : graph.nodes()) {
      const auto reads_any = [&](const std::unordered_set<const Node*>& nodes) {
        return std::ranges::any_of(node->inputs, [&](Value input) { return nodes.contains(input.node); });
      };
      if (!is_layer(*node) && !reads_any(features)) continue;
      features.insert(node);
      const auto is_index = [](const Type& type) {
        return type.dtype == DType::i32 || type.dtype == DType::i64;
      };
      if (reads_any(chosen) || (!node->traits.is_product && std::ranges::any_of(node->types, is_index)))
        chosen.insert(node);
    }
  }

  bool is_smooth(Value value) const { return is_float(value.dtype()) && !chosen.contains(value.node); }

  // The last smooth features on the way to it. Nothing if a layer comes after the choice.
  Values before_choice(Value output) const {
    Values found;
    std::unordered_set<Value> seen{output};
    for (Values pending{output}; !pending.empty();) {
      const Value value = pending.back();
      pending.pop_back();
      if (is_smooth(value)) {
        found.push_back(ViewChain(value).repeats() ? ViewChain(value).root : value);
        continue;
      }
      if (is_layer(*value.node)) return {};
      for (const Value input : value.node->inputs) {
        if (features.contains(input.node) && seen.insert(input).second) pending.push_back(input);
      }
    }
    return found;
  }

  std::unordered_set<const Node*> features;
  std::unordered_set<const Node*> chosen;
};

}  // namespace

std::unique_ptr<Graph> with_smooth_outputs(std::unique_ptr<Graph> graph) {
  const Lineage lineage(*graph);
  for (const NamedValue& output : std::exchange(graph->outputs, {})) {
    const Values scores = lineage.is_smooth(output.value) ? Values() : lineage.before_choice(output.value);
    if (scores.empty()) graph->add_output(output.name, output.value);
    for (std::size_t i = 0; i < scores.size(); ++i)
      graph->add_output(fmt::format("{} {}", output.name, i), scores[i]);
  }
  return graph;
}

}  // namespace ingot::builder
