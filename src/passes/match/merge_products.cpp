#include <algorithm>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/map.h"
#include "passes/match/linear_layer.h"
#include "passes/match/patterns.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// Merging takes the place of an epilogue, so it pays for three, or for two that would have none.
bool is_worth_merging(const std::vector<LinearLayer>& siblings, const Uses& uses) {
  const auto has_epilogue = [&](const LinearLayer& sibling) {
    const Node* reader = uses.sole_reader(sibling.last->output());
    return reader != nullptr && reader->as<Map>() != nullptr;
  };
  return siblings.size() > 2 ||
         (siblings.size() == 2 && std::none_of(siblings.begin(), siblings.end(), has_epilogue));
}

// Each sibling's result, [rows, columns].
Values merge(const std::vector<LinearLayer>& siblings, Value left) {
  Graph& graph = left.graph();
  Values weights;
  Values biases;
  for (const LinearLayer& sibling : siblings) {
    inherit_origins(*sibling.product);
    inherit_origins(*sibling.last);
    weights.push_back(sibling.product->inputs[1]);
    biases.push_back(sibling.bias ? sibling.bias : full(graph, {weights.back().dim(1)}, left.dtype(), 0));
  }
  Value whole = matmul(left, concat(weights, 1));
  if (std::any_of(siblings.begin(), siblings.end(),
                  [](const LinearLayer& sibling) { return sibling.bias; })) {
    whole = whole + concat(biases, 0);
  }
  Values parts;
  Dim start = 0;
  for (const Value weight : weights) {
    parts.push_back(slice(whole, 1, start, weight.dim(1)));
    start = start + weight.dim(1);
  }
  return parts;
}

}  // namespace

void merge_products(Graph& graph) {
  // Parts that are whole 16-byte vectors keep their readers on the fast paths.
  constexpr std::int64_t kColumnMultiple = 8;
  // Each part stands for all its siblings, so a family costs the square of its size.
  constexpr std::size_t kMostSiblings = 128;
  const Uses uses(graph);
  std::unordered_map<Value, std::vector<LinearLayer>> families;
  for (const Node* node : graph.nodes()) {
    if (is_linear_layer(*node) && node->output().dim(1).value() % kColumnMultiple == 0) {
      std::vector<LinearLayer>& family = families[node->inputs[0]];
      const LinearLayer layer(*node, uses);
      const bool keeps_its_epilogue = layer.is_large() && feeds_arithmetic(layer.last->output(), uses);
      if (family.size() < kMostSiblings && !keeps_its_epilogue) family.push_back(layer);
    }
  }

  std::unordered_map<const Node*, Value> merged;
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    const auto family = node.as<MatMul>() != nullptr ? families.find(node.inputs[0]) : families.end();
    if (family != families.end() && !family->second.empty() && family->second[0].product == &node &&
        is_worth_merging(family->second, uses)) {
      const Values parts = merge(family->second, inputs[0]);
      for (size_t i = 0; i < parts.size(); ++i) merged[family->second[i].last] = parts[i];
    }
    const auto found = merged.find(&node);
    return found == merged.end() ? Values{} : Values{reshape(found->second, node.types[0].shape)};
  });
}

}  // namespace ingot
