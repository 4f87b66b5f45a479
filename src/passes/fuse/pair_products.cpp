// A gated layer, such as SwiGLU, multiplies one product by an activation of another. As one product, the gate
// is never stored, and the input is read half as often.
#include <unordered_set>

#include "ir/build.h"
#include "passes/fuse/layer_parts.h"
#include "passes/fuse/optional_fusions.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// A kernel holds the two halves in turns of this many columns.
constexpr std::int64_t kPairedColumns = 8;

// Which of the layer's inputs is the gate, if it has one.
std::optional<int> find_gate(const Node& layer, const Uses& uses, const FusionRules& rules) {
  if (!rules.fuses_rows(layer) || !provably(is_multiple(layer.output().dim(1), kPairedColumns)))
    return std::nullopt;
  for (int i = 2; i < std::ssize(layer.inputs); ++i) {
    const Node& gate = *layer.inputs[i].node;
    const bool is_alike = anchor_of(gate).name() == anchor_of(layer).name() &&
                          anchor_of(gate).attributes() == anchor_of(layer).attributes();
    if (is_alike && rules.fuses_rows(gate) && gate.inputs[0] == layer.inputs[0] &&
        uses.direct(gate.output()).size() == 1)
      return i;
  }
  return std::nullopt;
}

Values join_layers(LayerParts layer, const Node& gate_node) {
  inherit_origins(gate_node);
  const LayerParts gate(gate_node, gate_node.inputs);
  RegionBuilder builder;
  const int gated = gate.splice_epilogue(builder, [&](int index) -> std::optional<int> {
    if (gate.op.epilogue.program.code[index].op != ScalarOp::accumulator) return std::nullopt;
    return builder.add({.op = ScalarOp::accumulator, .input = 1});
  });
  const int result = layer.splice_epilogue(builder, [&](int index) -> std::optional<int> {
    const Instruction& at = layer.op.epilogue.program.code[index];
    if (at.op != ScalarOp::load || layer.epilogue_inputs[at.input].node != &gate_node) return std::nullopt;
    return gated;
  });
  layer.op.pairs_columns = true;
  layer.append_columns(gate);
  return layer.emit(builder.finish(result), layer.op.epilogue.stores);
}

}  // namespace

void pair_products(Graph& graph, const FusionRules& rules) {
  const Uses uses(graph);
  std::unordered_set<const Node*> paired;
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    const std::optional<int> gate = find_gate(node, uses, rules);
    if (!gate || paired.contains(node.inputs[*gate].node)) return {};
    const std::string kind = fmt::format("pair {} {}", node.inputs[0].type(), node.output().dim(1));
    if (!rules.accepts({kind, true, {&node, node.inputs[*gate].node}})) return {};
    paired.insert(&node);
    return join_layers(LayerParts(node, inputs), *inputs[*gate].node);
  });
}

}  // namespace ingot
