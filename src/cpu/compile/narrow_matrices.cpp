#include "cpu/compile/narrow_matrices.h"

#include "base/dtype.h"
#include "base/math.h"
#include "ir/build.h"
#include "ir/ops/map.h"
#include "ir/ops/products.h"
#include "ir/ops/sources.h"
#include "passes/rewrite.h"

namespace ingot::cpu {
namespace {

// The same matrix in 16 bits, or nothing.
Value narrow_source(Value matrix) {
  const ViewChain chain(matrix);
  const auto* map = producer<Map>(chain.root);
  if (map == nullptr || !map->program.is_conversion()) return {};
  const Value source = chain.root.node->inputs[0];
  const bool is_narrow = is_float(source.dtype()) && size_of(source.dtype()) == 2;
  const bool is_input = producer<Input>(ViewChain(source).root) != nullptr;
  return is_narrow && is_input && source.shape() == chain.root.shape() ? apply_views(chain, source) : Value();
}

bool multiplies_by_matrix(const Node& node) {
  const auto* conv = node.as<Conv>();
  if (conv == nullptr) return node.as<MatMul>() != nullptr;
  return conv->groups == 1 && product(conv->window.size) == 1 && node.inputs[1].dim(1) != 1;
}

}  // namespace

void take_narrow_matrices(Graph& graph) {
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (!multiplies_by_matrix(node) || inputs[0].dtype() != DType::f32) return {};
    const Value narrow = narrow_source(inputs[1]);
    return narrow ? graph.add(node.op, {inputs[0], narrow}) : Values();
  });
}

}  // namespace ingot::cpu
