// A reshape that merges axes may cost a copy, and one that splits them never does. So an elementwise Map
// after such a reshape runs in the finer shape. That also lets it choose between the two halves of a
// concatenation, as rotary positions have one, in place of storing it.

#include <algorithm>
#include <unordered_set>

#include "cuda/passes/passes.h"
#include "ir/build.h"
#include "ir/ops/map.h"
#include "passes/rewrite.h"

namespace ingot::cuda {
namespace {

bool is_elementwise_map(const Node* node) {
  return node != nullptr && !node->traits.is_product && node->op->region() != nullptr &&
         node->op->region()->program.is_elementwise();
}

// Whether it would take a step of its own to put it in place, and that step would do next to nothing.
bool is_nearly_a_copy(Value part) {
  const ViewChain chain(part);
  if (chain.takes_part()) return true;
  const Node& root = *chain.root.node;
  return is_elementwise_map(&root) && root.inputs.size() == 1 && ViewChain(root.inputs[0]).takes_part() &&
         std::ranges::none_of(root.op->region()->program.code, is_costly, &Instruction::op);
}

bool is_pair_of_halves(const Node& node, const Uses& uses) {
  const auto computes_on_it = [](const Use& use) {
    return is_elementwise_map(use.node) && ViewChain(use.value).views.size() <= 1;
  };
  return node.is(Form::placed) && node.inputs.size() == 2 &&
         node.inputs[0].shape() == node.inputs[1].shape() &&
         std::ranges::all_of(node.inputs, is_nearly_a_copy) && uses.sole_reader(node.output()) != nullptr &&
         std::ranges::all_of(uses.through_views(node.output()), computes_on_it);
}

// [..., 2, half, ...]
Value choose_half(const Values& halves, int axis) {
  const Value first = unsqueeze(halves[0], axis);
  Dims shape = first.shape();
  shape[axis] = 2;
  return select(equal(coordinate(first.graph(), shape, axis, DType::i32), 0), first,
                unsqueeze(halves[1], axis));
}

class Refiner {
 public:
  Value refined(Value value, const Dims& shape) {
    fine_.insert(value);
    return reshape(value, shape);
  }

  // A norm must keep one shape, to become one region.
  bool belongs_to_norm(const Node& node) {
    const Region* region = node.op->region();
    if (region == nullptr) return false;
    const auto is_statistic = [&](Value input) { return statistics_.contains(ViewChain(input).root); };
    const auto is_statistic_or_fixed = [&](Value input) {
      return is_statistic(input) || ViewChain(input).root.node->generated ||
             ViewChain(input).root.is_constant();
    };
    const bool reads_statistic = std::ranges::any_of(node.inputs, is_statistic);
    if (region->one_per_row() || (reads_statistic && std::ranges::all_of(node.inputs, is_statistic_or_fixed)))
      statistics_.insert(node.output());
    return reads_statistic;
  }

  Value try_refining(const Node& map, const Values& inputs) {
    const auto found = std::ranges::find_if(inputs, [&](Value input) { return merges_axes(input); });
    if (found == inputs.end()) return {};
    const Dims shape = found->node->inputs[0].shape();
    Values operands;
    for (const Value input : inputs) {
      operands.push_back(reshape(input, shape));
      if (copies_behind(operands.back()) > copies_behind(input)) return {};
    }
    return refined(map.graph->emit(Map(shape, *map.op->region()), operands), map.types[0].shape);
  }

 private:
  bool merges_axes(Value input) const {
    if (!input.node->traits.rearranges || ViewChain(input).root.is_constant()) return false;
    const Value source = input.node->inputs[0];
    return source.rank() > input.rank() &&
           (fine_.contains(source) || copies_behind(input) > copies_behind(source));
  }

  std::unordered_set<Value> fine_;
  std::unordered_set<Value> statistics_;
};

}  // namespace

void refine_shapes(Graph& graph) {
  const Uses uses(graph);
  Refiner refiner;
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (node.constant || refiner.belongs_to_norm(node)) return {};
    if (is_pair_of_halves(node, uses))
      return {refiner.refined(choose_half(inputs, node.as<Concat>()->axis), node.types[0].shape)};
    const Value refined = is_elementwise_map(&node) ? refiner.try_refining(node, inputs) : Value();
    return refined ? Values{refined} : Values{};
  });
}

}  // namespace ingot::cuda
