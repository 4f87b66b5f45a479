#include "lower/joined_update.h"

#include <algorithm>
#include <utility>

#include "ir/ops/in_place.h"
#include "lower/placement.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// A layout over the part's axes, as one over those of the Map behind it.
std::optional<Layout> for_maker(const Node& update, Dims strides, const Dim& offset = 0) {
  const Value part = update.inputs[1];
  for (int axis = 0; axis < part.rank(); ++axis) {
    if (part.dim(axis) == 1) strides[axis] = 0;
  }
  return layout_of_root(ViewChain(part), {part.shape(), std::move(strides), offset});
}

std::optional<Layout> place_of_part(const Node& update, const Dim& offset = 0) {
  return for_maker(update, Layout::dense(update.output().shape()).strides, offset);
}

bool can_join(const Node& maker, const Node& update, const Uses& uses) {
  const auto* map = maker.as<Map>();
  const auto* op = update.as<Update>();
  if (map == nullptr || op == nullptr || op->wraps || map->stores.size() > 1 || !map->reduced_axes.empty())
    return false;
  const Value data = ViewChain(update.inputs[0]).root;
  // The Map must not read the memory that it changes, in which the parts of a concatenation lie too.
  const auto is_data = [&](Value input) {
    return ViewChain(input).root == data || data.node->is(Form::placed);
  };
  return ViewChain(update.inputs[1]).root.node == &maker && uses.through_views(maker.output()).size() == 1 &&
         std::ranges::none_of(maker.inputs, is_data) &&
         provably(is_multiple(update.output().dim(3), StoreShift::kAlignment)) && place_of_part(update) &&
         for_maker(update, {1, 0, 0, 0}) && for_maker(update, {0, 0, 1, 0});
}

}  // namespace

// Nothing runs between the two, so the Map's inputs are still as it would have found them.
std::unordered_set<const Node*> find_joined_updates(const Graph& graph) {
  std::unordered_set<const Node*> joined;
  std::optional<Uses> uses;
  const Node* before = nullptr;
  for (const Node* node : graph.nodes()) {
    if (!needs_kernel(*node) && !node->is(Form::host)) continue;
    if (before != nullptr && node->as<Update>() != nullptr) {
      if (!uses) uses.emplace(graph);
      if (can_join(*before, *node, *uses)) joined.insert({before, node});
    }
    before = node;
  }
  return joined;
}

JoinedUpdate::JoinedUpdate(const Node& update, std::vector<Operand> inputs, const Operand& starts,
                           const Operand& home)
    : map_(*ViewChain(update.inputs[1]).root.node->as<Map>()), inputs_(std::move(inputs)), output_(home) {
  output_.layout = place_of_part(update, home.layout.offset).value();
  Program& program = map_.program;
  const auto load = [&](Operand operand, const Dims& strides) {
    operand.layout = for_maker(update, strides, operand.layout.offset).value();
    operand.constant = {};
    inputs_.push_back(std::move(operand));
    return program.append(
        {.op = ScalarOp::load, .type = DType::i64, .input = static_cast<int>(inputs_.size()) - 1});
  };
  const auto size = [&](const Dim& value) {
    return program.append({.op = ScalarOp::size, .type = DType::i64, .size = value});
  };
  const int start = load(starts, {starts.layout.strides[0], 0, 0, 0});
  const int row = load({.dtype = DType::i64, .is_iota = true}, {0, 0, 1, 0});
  const int position = program.append({ScalarOp::add, DType::i64, {start, row}});
  const int is_after_first = program.append({ScalarOp::less_equal, DType::boolean, {size(0), position}});
  const int is_before_end =
      program.append({ScalarOp::less, DType::boolean, {position, size(update.output().dim(2))}});
  shift_.offset = program.append({ScalarOp::mul, DType::i64, {start, size(update.output().dim(3))}});
  shift_.condition = program.append({ScalarOp::bit_and, DType::boolean, {is_after_first, is_before_end}});
}

Task JoinedUpdate::task(const KernelFamily& regions) const {
  return {.family = &regions, .op = &map_, .inputs = inputs_, .outputs = {output_}, .shift = shift_};
}

}  // namespace ingot
