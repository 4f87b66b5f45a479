// A gated layer may hold its gate and its values in one matrix. Its result is then stored whole and read
// again. As two products, the first applies the activation and the second multiplies by that.
#include <algorithm>
#include <unordered_map>

#include "ir/build.h"
#include "passes/match/linear_layer.h"
#include "passes/passes.h"

namespace ingot {
namespace {

// The two slices that alone read the layer, if they are its halves.
std::vector<const Node*> halves_of(const LinearLayer& layer, const Uses& uses) {
  Value whole = layer.last->output();
  std::span<const Use> readers = uses.direct(whole);
  if (readers.size() == 1 && readers[0].node != nullptr && readers[0].node->as<Reshape>() != nullptr) {
    whole = readers[0].node->output();
    readers = uses.direct(whole);
  }
  const Dim columns = layer.product->output().dim(1);
  std::vector<const Node*> halves;
  for (const Use& use : readers) {
    const Slice* part = use.node != nullptr ? use.node->as<Slice>() : nullptr;
    const bool is_half = part != nullptr && part->axis + 1 == whole.rank() && whole.dim(-1) == columns &&
                         part->step == 1 && 2 * part->size == columns && part->start.is_constant();
    if (!is_half || !feeds_arithmetic(use.node->output(), uses)) return {};
    halves.push_back(use.node);
  }
  return halves.size() == 2 ? halves : std::vector<const Node*>();
}

Value part_of(const LinearLayer& layer, Value left, const Node& half) {
  const Slice& part = *half.as<Slice>();
  inherit_origins(*layer.product);
  inherit_origins(*layer.last);
  Value result = matmul(left, slice(layer.product->inputs[1], 1, part.start, part.size));
  if (layer.bias) result = result + slice(layer.bias, 0, part.start, part.size);
  return reshape(result, half.types[0].shape);
}

}  // namespace

void split_products(Graph& graph) {
  const Uses uses(graph);
  std::unordered_map<const Node*, Value> parts;
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (const auto found = parts.find(&node); found != parts.end()) return {found->second};
    if (!is_linear_layer(node)) return {};
    const LinearLayer layer(node, uses);
    if (!layer.is_large()) return {};
    for (const Node* half : halves_of(layer, uses)) parts[half] = part_of(layer, inputs[0], *half);
    return {};
  });
}

}  // namespace ingot
