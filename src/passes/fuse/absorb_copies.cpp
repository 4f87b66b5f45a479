// Cutting a picture into windows is a transposition between two reshapes, and the second costs a copy. A
// region that makes the picture can run in the order of the windows instead, and read its inputs so.
#include <algorithm>

#include "ir/build.h"
#include "ir/ops/map.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

bool is_read_only_through(const ViewChain& chain, const Uses& uses) {
  return uses.direct(chain.root).size() == 1 && std::ranges::all_of(chain.views, [&](const Node* view) {
           return uses.direct(view->output()).size() == 1;
         });
}

// The region, with the shape at the end of the chain; nothing if its rows or its inputs do not allow that.
Value run_as_viewed(const Map& map, const ViewChain& chain) {
  const std::optional<Layout> viewed = chain.apply(Layout::dense(map.shape));
  if (!viewed || map.one_per_row() || viewed->shape.back() != map.shape.back() || viewed->strides.back() != 1)
    return {};
  Map moved(viewed->shape, *map.region());
  if (!map.reduced_axes.empty()) {
    if (map.reduced_axes != std::vector{chain.root.rank() - 1}) return {};
    moved.reduced_axes = {viewed->rank() - 1};
  }
  Values inputs;
  for (const Value input : chain.root.node->inputs) {
    inputs.push_back(apply_views(chain, input, input.rank() - chain.root.rank()));
    if (copies_behind(inputs.back()) > copies_behind(input)) return {};
  }
  inherit_origins(*chain.root.node);
  return chain.root.graph().emit(std::move(moved), inputs);
}

}  // namespace

void absorb_copies(Graph& graph) {
  const Uses uses(graph);
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (node.constant || node.generated || !node.traits.rearranges) return {};
    const ViewChain chain(inputs[0]);
    const auto* map = producer<Map>(chain.root);
    if (map == nullptr || chain.views.empty() || !chain.is_invertible() ||
        copies_behind(node.output()) == copies_behind(node.inputs[0]) ||
        !is_read_only_through(ViewChain(node.inputs[0]), uses))
      return {};
    const Value moved = run_as_viewed(*map, chain);
    return moved ? graph.add(node.op, {moved}) : Values{};
  });
}

}  // namespace ingot
