// Exporters write a roll as the concatenation of a tensor's end and its start, one axis at a time. That is
// two copies for each axis. One gather does all the axes, and fuses with what reads it.
#include <unordered_map>

#include "ir/build.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

struct Roll {
  Value source;
  Dims starts;  // For each axis: where in the source the result begins.
};

std::optional<Roll> as_roll(const Node& node, const Values& inputs) {
  const auto* concat = node.as<Concat>();
  if (concat == nullptr || inputs.size() != 2) return std::nullopt;
  const auto* end = producer<Slice>(inputs[0]);
  const auto* start = producer<Slice>(inputs[1]);
  if (end == nullptr || start == nullptr || inputs[0].node->inputs != inputs[1].node->inputs)
    return std::nullopt;

  const Value source = inputs[0].node->inputs[0];
  const int axis = concat->axis;
  const bool cuts_in_two = end->axis == axis && start->axis == axis && end->step == 1 && start->step == 1 &&
                           start->start == 0 && start->size == end->start &&
                           node.types[0].shape == source.shape();
  // Along the last axis, copies move whole vectors and a gather does not.
  if (!cuts_in_two || axis + 1 == source.rank()) return std::nullopt;
  Roll roll{source, Dims(source.rank(), 0)};
  roll.starts[axis] = end->start;
  return roll;
}

Value gathered(const Roll& roll) {
  Graph& graph = roll.source.graph();
  const Dims& shape = roll.source.shape();
  const auto number = [&](const Dim& size) { return dim_tensor(graph, {size}, {}, DType::i64); };
  std::vector<AxisIndex> indices;
  for (int axis = 0; axis < roll.source.rank(); ++axis) {
    indices.emplace_back(axis);
    if (roll.starts[axis] == 0) continue;
    const Value position = coordinate(graph, shape, axis) + number(floor_mod(roll.starts[axis], shape[axis]));
    indices.back() = select(less(position, number(shape[axis])), position, position - number(shape[axis]));
  }
  return gather(roll.source, indices, shape);
}

}  // namespace

void match_rolls(Graph& graph) {
  std::unordered_map<Value, Roll> made;
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    std::optional<Roll> roll = node.constant ? std::nullopt : as_roll(node, inputs);
    if (!roll) return {};
    if (const auto earlier = made.find(roll->source); earlier != made.end()) {
      roll->source = earlier->second.source;
      for (size_t axis = 0; axis < roll->starts.size(); ++axis)
        roll->starts[axis] = roll->starts[axis] + earlier->second.starts[axis];
    }
    const Value result = gathered(*roll);
    made.emplace(result, *roll);
    return {result};
  });
}

}  // namespace ingot
