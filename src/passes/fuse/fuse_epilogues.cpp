#include "base/dtype.h"
#include "ir/ops/map.h"
#include "passes/fuse/region_builder.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// The Map, moved in front of the views through which it reads the product; nothing if that costs a copy.
Value fuse(const Map& map, const Values& inputs, Value sums) {
  const ViewChain chain(sums);
  const Node& product = *chain.root.node;
  RegionBuilder builder;
  bool needs_copy = false;
  RegionBuilder::Built region = builder.finish(builder.splice(map.program, inputs, [&](Value input) {
    if (input == sums)
      return builder.add({.op = ScalarOp::accumulator, .type = arithmetic_type(sums.dtype())});
    const Value moved = undo_views(chain, input);
    needs_copy = needs_copy || copies_behind(moved) > copies_behind(input);
    return builder.load(moved);
  }));
  if (needs_copy) return {};

  drop_final_rounding(region.program, map.dtype());
  Values operands = product.inputs;
  operands.insert(operands.end(), region.inputs.begin(), region.inputs.end());
  inherit_origins(product);
  const Fused fused(product.op, static_cast<int>(product.inputs.size()), Region(region.program, map.dtype()));
  return apply_views(chain, sums.graph().emit(fused, operands));
}

}  // namespace

void fuse_epilogues(Graph& graph, const NodePredicate& takes_epilogue) {
  const Uses uses(graph);
  const std::vector<int> depths = depths_of(graph);
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    const auto* map = node.as<Map>();
    if (map == nullptr || node.constant || !map->program.is_elementwise()) return {};
    Value sums;
    int deepest = -1;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ViewChain chain(node.inputs[i]);
      const Node& source = *chain.root.node;
      if (source.constant || !source.traits.takes_epilogue || !takes_epilogue(source)) continue;
      if (!chain.is_invertible() || uses.sole_reader(chain.root) != &node || depths[source.id] <= deepest)
        continue;
      sums = inputs[i];
      deepest = depths[source.id];
    }
    const Value fused = sums ? fuse(*map, inputs, sums) : Value();
    return fused ? Values{fused} : Values{};
  });
}

}  // namespace ingot
