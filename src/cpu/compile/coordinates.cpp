#include "cpu/compile/coordinates.h"

#include <algorithm>
#include <unordered_set>

#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/ops/map.h"
#include "passes/rewrite.h"

namespace ingot::cpu {

void tabulate_coordinates(Graph& graph) {
  constexpr std::int64_t kLargestTable = 8192;
  std::unordered_set<const Node*>
      coordinates;  // Positions that were rounded down, and what follows from them.
  const auto is_coordinate = [&](Value input) { return coordinates.contains(input.node); };
  for (const Node* node : graph.nodes()) {
    const Map* map = node->as<Map>();
    const bool rounds = map != nullptr && map->program.code.back().op == ScalarOp::floor;
    if (node->constant && (rounds || std::ranges::any_of(node->inputs, is_coordinate)))
      coordinates.insert(node);
  }
  if (coordinates.empty()) return;
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (!coordinates.contains(&node) || node.as<Map>() == nullptr ||
        product(node.types[0].shape).value() > kLargestTable)
      return {};
    return {constant(graph, evaluate_constant(graph.add(node.op, inputs).front()))};
  });
}

}  // namespace ingot::cpu
