#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/attention.h"
#include "ir/ops/composites.h"
#include "passes/passes.h"
#include "passes/quantize/quantization.h"
#include "passes/rewrite.h"

namespace ingot {

void widen_products(Graph& graph, const std::function<bool(DType)>& computes_in,
                    const NodePredicate& has_kernel) {
  rewrite(graph, [&](const Node& node, Values inputs) -> Values {
    if (!node.traits.is_composite || !(node.traits.is_product || node.role(0) == Role::alike)) return {};
    if (node.traits.picks_elements && !has_kernel(node)) return {};  // Its body reads any type.
    // Attention's result may be quantised.
    const DType narrow = node.as<Attention>() != nullptr ? inputs[0].dtype() : node.types[0].dtype;
    if (!is_float(narrow) || arithmetic_type(narrow) == narrow || computes_in(narrow)) return {};
    for (Value& input : inputs) {
      if (input.dtype() == narrow) input = cast(input, DType::f32);
    }
    Values results = graph.add(node.op, inputs);
    for (size_t i = 0; i < results.size(); ++i) results[i] = cast(results[i], node.types[i].dtype);
    return results;
  });
}

}  // namespace ingot
