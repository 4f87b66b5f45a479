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

// A term that is not a mask is taken to be small beside a fill, as the scores are: see find_visible_keys.cpp.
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

// The position along each of `sides` of a point whose flat position is `flat`.
Values unflattened(Value flat, std::span<const Dim> sides) {
  const auto number = [&](const Dim& size) { return dim_tensor(flat.graph(), {size}, {}, DType::u32); };
  Values positions;
  for (size_t side = 0; side < sides.size(); ++side) {
    const Value outer = cast(flat, DType::u32) / number(product(sides.subspan(side + 1)));
    positions.push_back(cast(binary(ScalarOp::rem, outer, number(sides[side])), DType::i32));
  }
  return positions;
}

// How many leading sizes of each have the same product, with at least one of `a`; or zeros.
std::pair<size_t, size_t> shortest_equal_runs(std::span<const Dim> a, std::span<const Dim> b) {
  for (size_t i = 1; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (product(a.first(i)) == product(b.first(j))) return {i, j};
    }
  }
  return {};
}

// Where the keys are a grid, or the batch is of images and their windows, a term often varies along one side
// of that alone. Strides cannot flatten such a broadcast, but a gather can.
Value flattened_by_gather(Value term) {
  const ViewChain chain(term);
  if (chain.views.size() < 2 || !chain.views.back()->traits.rearranges) return term;
  const Node& repeat = *chain.views[chain.views.size() - 2];
  const Dims& shape = term.shape();
  if (!repeat.traits.repeats || term != reshape(repeat.output(), shape) ||
      copies_behind(term) == copies_behind(repeat.output()))
    return term;

  const Value source = repeat.inputs[0];
  const std::span<const Dim> grid = repeat.types[0].shape;
  Dims table_shape;
  std::vector<AxisIndex> indices;
  size_t next_side = 0;
  for (int axis = 0; axis < term.rank();) {
    const auto [axes, count] = shortest_equal_runs(std::span(shape).subspan(axis), grid.subspan(next_side));
    const std::span<const Dim> sides = grid.subspan(next_side, count);
    const std::span<const Dim> own = std::span(source.shape()).subspan(next_side, count);
    next_side += count;
    if (axes > 0 && std::ranges::equal(own, sides)) {
      for (size_t i = 0; i < axes; ++i, ++axis) {
        table_shape.push_back(shape[axis]);
        indices.emplace_back(axis);
      }
      continue;
    }
    if (axes != 1) return term;
    const Values positions = unflattened(coordinate(term.graph(), shape, axis++, DType::i32), sides);
    for (size_t side = 0; side < count; ++side) {
      if (own[side] == 1) continue;
      if (own[side] != sides[side]) return term;
      table_shape.push_back(own[side]);
      indices.emplace_back(positions[side]);
    }
  }
  return gather(reshape(source, table_shape), indices, shape);
}

void collect_terms(Value sum, int depth, Values& terms) {
  constexpr int kDeepest = 3;
  const ViewChain chain(sum);
  const std::optional<Values> parts =
      depth < kDeepest ? match(skip_conversions(chain.root), ScalarOp::add) : std::nullopt;
  if (!parts) return terms.push_back(flattened_by_gather(sum));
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
