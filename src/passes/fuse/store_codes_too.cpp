#include "base/dtype.h"
#include "passes/fuse/region_builder.h"
#include "passes/quantize/quantization.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

bool can_store_twice(const Node& node) {
  const auto* map = node.as<Map>();
  return map != nullptr && !map->one_per_row && !node.generated;
}

// The region's own result, and then the codes; or nothing if the two programs merge.
Values with_codes(const Map& region, const Values& inputs, const Node& quantizer, int input) {
  Graph& graph = *quantizer.graph;
  const ViewChain chain(quantizer.inputs[input]);
  RegionBuilder builder;
  const int reals = builder.splice(region.program, inputs);
  const int codes = builder.splice(quantizer.as<Map>()->program, quantizer.inputs, [&](Value operand) {
    return operand == quantizer.inputs[input] ? reals : builder.load(undo_views(chain, operand));
  });
  Map both = region;
  const RegionBuilder::Region first = RegionBuilder(builder).finish(reals);
  const RegionBuilder::Region whole = builder.finish(codes);
  if (!to_string(whole.program).starts_with(to_string(first.program) + ";")) return {};
  both.program = whole.program;
  both.dtype = quantizer.types[0].dtype;
  both.also = Map::Also{first.program.result(), region.dtype};
  inherit_origins(quantizer);
  const Values results = graph.add(std::make_shared<Map>(std::move(both)), whole.inputs);
  return {results[1], apply_views(chain, results[0])};
}

}  // namespace

std::optional<int> quantized_input(const Node& node) {
  const auto* map = node.as<Map>();
  if (map == nullptr || node.constant || !map->reduced_axes.empty() ||
      map->program.code.back().op != ScalarOp::saturate)
    return std::nullopt;
  std::optional<int> found;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    if (node.inputs[i].shape() != map->shape) return std::nullopt;
    if (ViewChain(node.inputs[i]).root.is_constant()) continue;
    if (found) return std::nullopt;
    found = i;
  }
  return found;
}

void store_codes_too(Graph& graph) {
  std::unordered_map<const Node*, const Node*> quantizer_of;
  for (const Node* node : graph.nodes()) {
    const std::optional<int> input = quantized_input(*node);
    if (!input) continue;
    const ViewChain chain(node->inputs[*input]);
    if (is_invertible(chain) && can_store_twice(*chain.root.node) && !quantized_input(*chain.root.node))
      quantizer_of.emplace(chain.root.node, node);
  }
  std::unordered_map<const Node*, Value> codes;
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (const auto made = codes.find(&node); made != codes.end()) return {made->second};
    const auto found = quantizer_of.find(&node);
    if (found == quantizer_of.end()) return {};
    const Node& quantizer = *found->second;
    const Values results = with_codes(*node.as<Map>(), inputs, quantizer, *quantized_input(quantizer));
    if (results.empty()) return {};
    codes[&quantizer] = results[1];
    return {results[0]};
  });
}

}  // namespace ingot
