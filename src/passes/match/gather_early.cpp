#include "passes/match/gather_early.h"

#include <algorithm>

#include "ir/ops/map.h"
#include "ir/ops/quantized.h"
#include "passes/rewrite.h"

namespace ingot {

Value gather_early(Value x, const std::vector<AxisIndex>& indices, const Dims& shape,
                   const std::function<bool(Value)>& has_one_reader) {
  Graph& graph = x.graph();
  if (const std::optional<double> number = uniform_value(x)) return full(graph, shape, x.dtype(), *number);
  const Node& node = *x.node;
  const auto* map = node.as<Map>();
  const auto* coding = node.as<Quantize>();
  const auto is_aligned = [&](Value input) { return input.shape() == x.shape(); };
  const auto varies = [](Value input) { return !ViewChain(input).root.is_constant(); };
  const bool is_step = (coding != nullptr || (map != nullptr && map->program.is_elementwise())) &&
                       std::ranges::all_of(node.inputs, is_aligned) &&
                       std::ranges::count_if(node.inputs, varies) == 1;
  if (!is_step || !has_one_reader(x)) return gather(x, indices, shape);

  inherit_origins(node);
  Values inputs;
  for (const Value input : node.inputs) inputs.push_back(gather_early(input, indices, shape, has_one_reader));
  return coding != nullptr ? graph.add(node.op, inputs)[0]
                           : graph.emit(Map(shape, map->program, map->dtype()), inputs);
}

}  // namespace ingot
