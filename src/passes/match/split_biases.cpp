// An exporter adds everything to attention's scores as one tensor. The terms of that sum that can hide a key
// stay the mask; the others, such as relative positions, move to the score program.

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/ops/attention.h"
#include "ir/ops/map.h"
#include "passes/match/patterns.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

bool holds_vast_number(Value constant) {
  constexpr double kLeastFill = 1e4;
  const std::vector<double> numbers = evaluate_constant(constant).reals();
  return std::ranges::any_of(numbers, [](double number) { return !(std::abs(number) < kLeastFill); });
}

// Either answer gives the same results. This one decides only where keys are looked for that can be skipped.
bool may_hide(Value term) {
  constexpr size_t kMostVisited = 64;
  std::unordered_set<const Node*> seen;
  for (Values pending{term}; !pending.empty() && seen.size() < kMostVisited;) {
    const Value root = ViewChain(pending.back()).root;
    pending.pop_back();
    if (!is_float(root.dtype()) || !seen.insert(root.node).second || root.node->traits.is_product) continue;
    if (root.node->is(Form::given) && (!root.is_constant() || holds_vast_number(root))) return true;
    pending.insert(pending.end(), root.node->inputs.begin(), root.node->inputs.end());
  }
  return false;
}

// Where the keys are a grid, a term often varies along one side of it alone. Strides cannot flatten such a
// broadcast, but a gather can.
Value flattened_by_gather(Value term, const Dims& shape) {
  const ViewChain chain(term);
  if (chain.views.size() < 2 || !chain.views.back()->traits.rearranges) return term;
  const Node& repeat = *chain.views[chain.views.size() - 2];
  const Dims& grid = repeat.types[0].shape;
  if (!repeat.traits.repeats || term != reshape(repeat.output(), shape) ||
      copies_behind(term) == copies_behind(repeat.output()))
    return term;

  // The grid's last axes make up the keys.
  auto first_side = static_cast<int>(grid.size());
  while (first_side > 0 && product(std::span(grid).subspan(first_side)) != shape.back()) --first_side;
  if (product(std::span(grid).subspan(first_side)) != shape.back()) return term;
  const Value source = repeat.inputs[0];
  Dims by_query = source.shape();
  std::copy_n(grid.begin(), first_side, by_query.begin());
  Dims table_shape(shape.begin(), shape.end() - 1);
  table_shape.insert(table_shape.end(), by_query.begin() + first_side, by_query.end());

  Graph& graph = term.graph();
  const auto number = [&](const Dim& size) { return dim_tensor(graph, {size}, {}, DType::u32); };
  const Value key = cast(coordinate(graph, shape, -1, DType::i32), DType::u32);
  std::vector<AxisIndex> indices{0, 1, 2};
  for (size_t side = first_side; side < grid.size(); ++side) {
    const Value position =
        binary(ScalarOp::rem, key / number(product(std::span(grid).subspan(side + 1))), number(grid[side]));
    indices.emplace_back(by_query[side] == 1 ? number(0) : cast(position, DType::i32));
  }
  return gather(reshape(broadcast_to(source, by_query), table_shape), indices, shape);
}

void collect_terms(Value sum, int depth, Values& terms) {
  constexpr int kDeepest = 3;
  const ViewChain chain(sum);
  const std::optional<Values> parts =
      depth < kDeepest ? match(skip_conversions(chain.root), ScalarOp::add) : std::nullopt;
  if (!parts) return terms.push_back(flattened_by_gather(sum, sum.shape()));
  for (const Value part : *parts) collect_terms(apply_views(chain, part), depth + 1, terms);
}

Value split_bias(Attention op, const Values& inputs) {
  Values extras(inputs.begin() + op.first_extra(), inputs.end() - 1);
  Values terms;
  collect_terms(inputs.back(), 0, terms);
  Value mask;
  for (const Value term : terms) {
    if (uniform_value(term) == 0) continue;
    if (may_hide(term)) {
      mask = mask ? mask + cast(term, DType::f32) : cast(term, DType::f32);
      continue;
    }
    if (op.scores.code.empty()) op.scores.append({.op = ScalarOp::accumulator});
    const int score = op.scores.result();
    const int loaded = op.scores.append({.op = ScalarOp::load, .input = static_cast<int>(extras.size())});
    op.scores.append({ScalarOp::add, DType::f32, {score, loaded}});
    extras.push_back(term);
  }
  op.mask = {};
  return attend(std::move(op), inputs[Attention::query], inputs[Attention::key], inputs[Attention::value],
                extras, mask);
}

}  // namespace

void split_biases(Graph& graph) {
  rewrite(graph, [](const Node& node, const Values& inputs) -> Values {
    const auto* op = node.as<Attention>();
    return op != nullptr && !op->mask.code.empty() ? Values{split_bias(*op, inputs)} : Values{};
  });
}

}  // namespace ingot
