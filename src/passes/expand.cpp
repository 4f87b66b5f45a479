#include "ir/ops/composites.h"
#include "ir/ops/map.h"
#include "ir/ops/quantized.h"
#include "ir/ops/sources.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {

void expand_composites(Graph& graph, const NodePredicate& has_kernel) {
  // A body may hold further composites.
  for (bool expanded = true; expanded;) {
    expanded = false;
    rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
      if (node.constant || !node.traits.is_composite || has_kernel(node)) return {};
      expanded = true;
      return node.op->expand(inputs);
    });
  }
  rewrite(graph, [&](const Node& node, const Values& /*inputs*/) -> Values {
    const auto* dims = node.as<DimTensor>();
    return dims != nullptr ? Values{dims->expand_in(graph)} : Values{};
  });
}

}  // namespace ingot
