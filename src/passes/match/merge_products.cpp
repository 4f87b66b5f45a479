#include <algorithm>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/map.h"
#include "passes/match/patterns.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// One of several products of the same tensor.
struct Sibling {
  const Node* product = nullptr;
  const Node* last = nullptr;  // The addition of its bias, or else the product.
  Value bias;                  // [columns]
};

// The vector, if `value` repeats a constant one along all axes but its last.
Value as_bias(Value value, const Dim& columns) {
  const Value source = producer<Broadcast>(value) != nullptr ? value.node->inputs[0] : value;
  const bool fits = source.is_constant() && source.rank() > 0 && source.dim(-1) == columns &&
                    product(source.shape()) == columns;
  return fits ? reshape(source, {columns}) : Value();
}

Sibling describe(const Node& product, const Uses& uses) {
  const Node* reader = uses.sole_reader(product.output());
  const std::optional<Values> terms =
      reader != nullptr && reader->types.size() == 1 ? match(reader->output(), ScalarOp::add) : std::nullopt;
  for (int side = 0; terms && side < 2; ++side) {
    const Value sum = (*terms)[side];
    const bool direct =
        sum.node == &product || (producer<Reshape>(sum) != nullptr && sum.node->inputs[0].node == &product);
    if (const Value bias = as_bias((*terms)[1 - side], product.output().dim(1)); direct && bias)
      return {&product, reader, bias};
  }
  return {&product, &product, {}};
}

// Merging takes the place of an epilogue, so it pays for three, or for two that would have none.
bool is_worth_merging(const std::vector<Sibling>& siblings, const Uses& uses) {
  const auto has_epilogue = [&](const Sibling& sibling) {
    const Node* reader = uses.sole_reader(sibling.last->output());
    return reader != nullptr && reader->as<Map>() != nullptr;
  };
  return siblings.size() > 2 ||
         (siblings.size() == 2 && std::none_of(siblings.begin(), siblings.end(), has_epilogue));
}

// Each sibling's result, [rows, columns].
Values merge(const std::vector<Sibling>& siblings, Value left) {
  Graph& graph = left.graph();
  Values weights;
  Values biases;
  for (const Sibling& sibling : siblings) {
    inherit_origins(*sibling.product);
    inherit_origins(*sibling.last);
    weights.push_back(sibling.product->inputs[1]);
    biases.push_back(sibling.bias ? sibling.bias : full(graph, {weights.back().dim(1)}, left.dtype(), 0));
  }
  Value whole = matmul(left, concat(weights, 1));
  if (std::any_of(siblings.begin(), siblings.end(), [](const Sibling& sibling) { return sibling.bias; })) {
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
  std::unordered_map<Value, std::vector<Sibling>> families;
  for (const Node* node : graph.nodes()) {
    if (node->as<MatMul>() == nullptr || node->constant || !is_float(node->output().dtype())) continue;
    const Value weights = node->inputs[1];
    if (weights.is_constant() && weights.rank() == 2 && weights.dim(1).value() % kColumnMultiple == 0) {
      std::vector<Sibling>& family = families[node->inputs[0]];
      if (family.size() < kMostSiblings) family.push_back(describe(*node, uses));
    }
  }

  std::unordered_map<const Node*, Value> merged;
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    const auto family = node.as<MatMul>() != nullptr ? families.find(node.inputs[0]) : families.end();
    if (family != families.end() && family->second[0].product == &node &&
        is_worth_merging(family->second, uses)) {
      const Values parts = merge(family->second, inputs[0]);
      for (size_t i = 0; i < parts.size(); ++i) merged[family->second[i].last] = parts[i];
    }
    const auto found = merged.find(&node);
    return found == merged.end() ? Values{} : Values{reshape(found->second, node.types[0].shape)};
  });
}

}  // namespace ingot
