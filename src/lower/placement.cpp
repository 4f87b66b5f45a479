#include "lower/placement.h"

#include <algorithm>

#include "ir/ops/composites.h"
#include "ir/ops/control.h"
#include "ir/ops/custom.h"
#include "ir/ops/in_place.h"
#include "ir/ops/map.h"
#include "ir/ops/ordered.h"
#include "ir/ops/sources.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// Whether the node that overwrites a value is the last to read it, and reads it only as its operand 0.
class LastReaders {
 public:
  explicit LastReaders(const Graph& graph) : uses_(graph), positions_(graph.node_count()) {
    int position = 0;
    for (const Node* node : graph.nodes()) positions_[node->id] = position++;
  }

  const Uses& uses() const { return uses_; }

  bool may_overwrite(const Node& writer, Value value) const {
    return std::ranges::all_of(uses_.through_views(value), [&](const Use& use) {
      if (use.node == &writer) return use.input == 0;
      return use.node != nullptr && positions_[use.node->id] < positions_[writer.id];
    });
  }

 private:
  Uses uses_;
  std::vector<int> positions_;  // By Node::id.
};

AxisOrder axes_in(Order order, int rank) {
  if (order == Order::position_before_head) return {0, 2, 1, 3};
  return order == Order::channels_last ? channels_last(rank) : row_major(rank);
}

// Dense, in that order, as the node's kernel certainly takes a tensor.
Layout natural_layout(const Backend& backend, const Node& node, const Type& type, Order order) {
  if (node.traits.layouts == Layouts::dense) return Layout::dense(type.shape);
  const int multiple =
      std::max(backend.family_of(node)->row_alignment / static_cast<int>(size_of(type.dtype)), 1);
  return Layout::dense(type.shape, axes_in(order, static_cast<int>(type.shape.size())), multiple);
}

bool takes_any_layout(const Node& node) { return node.traits.layouts == Layouts::any; }

class Placer {
 public:
  Placer(const Graph& graph, const Backend& backend, BlockBuilder& block)
      : graph_(graph),
        backend_(backend),
        block_(block),
        readers_(graph),
        stages_(graph),
        nodes_(graph.nodes()) {}

  Homes place(std::span<const std::uint32_t> output_buffers) {
    int stage = 0;
    for (const Node* node : nodes_) {
      if (node->is(Form::host)) ++stage;
      stage_of_[node] = stage;
      if (!needs_kernel(*node)) continue;
      for (const Value result : node->outputs()) preferred_[result] = preferred_layout(result);
    }

    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const Value output = graph_.outputs[i].value;
      offer(output,
            {.dtype = output.dtype(), .layout = Layout::dense(output.shape()), .buffer = output_buffers[i]},
            output.shape());
    }
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      if (!needs_kernel(**node)) continue;
      for (const Value result : (*node)->outputs()) {
        if (homes_.contains(result)) continue;
        homes_[result] = add_temporary(block_, result.dtype(), preferred_.at(result));
        buffer_shapes_[result] = result.shape();
      }
      if (const auto* joined = (*node)->as<Concat>()) offer_parts(**node, joined->axis);
      if ((*node)->traits.updates_in_place) {
        const Value result = (*node)->output();
        offer((*node)->inputs[0], homes_.at(result), Dims(buffer_shapes_.at(result)), *node);
      }
    }
    return std::move(homes_);
  }

 private:
  Layout preferred_layout(Value result) const {
    const Node& node = *result.node;
    if (takes_any_layout(node))
      return layout_for_readers(result).value_or(Layout::dense(result.shape(), order_of_inputs(node)));

    const Layout natural = natural_layout(backend_, node, result.type(), node.traits.order);
    const auto needs_copy = [&](const Use& use) { return !ViewChain(use.value).apply(natural); };
    if (!std::ranges::all_of(readers_.uses().through_views(result), needs_copy)) return natural;
    const std::optional<Layout> wanted = layout_for_readers(result);
    return wanted && can_write(node, result.index, {.dtype = result.dtype(), .layout = *wanted}) ? *wanted
                                                                                                 : natural;
  }

  // That in which the first reader that cares takes the result without a copy.
  std::optional<Layout> layout_for_readers(Value result) const {
    for (const Use& use : readers_.uses().through_views(result)) {
      if (use.node == nullptr || takes_any_layout(*use.node)) continue;
      std::optional<Layout> wanted =
          layout_of_root(ViewChain(use.value), natural_input_layout(backend_, *use.node, use.input));
      if (wanted && stages_.of(wanted->strides) <= stage_of_.at(result.node)) return wanted;
    }
    return std::nullopt;
  }

  // That of the input that varies along the most axes, so that reads and writes run in step.
  AxisOrder order_of_inputs(const Node& node) const {
    const int rank = node.output().rank();
    AxisOrder best = row_major(rank);
    std::int64_t best_score = -1;
    for (const Value input : node.inputs) {
      const ViewChain chain(input);
      if (chain.root.node->generated || chain.root.is_constant()) continue;
      const auto source = preferred_.find(chain.root);
      std::optional<Layout> layout =
          chain.apply(source != preferred_.end() ? source->second : Layout::dense(chain.root.shape()));
      if (!layout) layout = Layout::dense(input.shape());
      const std::int64_t score = std::count_if(layout->strides.begin(), layout->strides.end(),
                                               [](const Dim& stride) { return stride != 0; });
      if (score <= best_score) continue;
      best_score = score;
      best = leading_order(*layout, rank);
      if (node.is(Form::placed)) keep_stacked_axes_adjacent(best, input.shape(), node.output().shape());
    }
    return best;
  }

  // An axis along which parts are stacked follows the one before it, so that a reshape can merge the two.
  static void keep_stacked_axes_adjacent(AxisOrder& order, const Dims& part, const Dims& whole) {
    for (int axis = 1; axis < std::ssize(order); ++axis) {
      if (part[axis] != 1 || whole[axis] == 1 || whole[axis - 1] == 1) continue;
      std::erase(order, axis);
      order.insert(std::ranges::find(order, axis - 1) + 1, axis);
    }
  }

  // A gather's indexed axes stand in for the axes along which its table is broadcast.
  static AxisOrder leading_order(Layout layout, int rank) {
    for (int axis = rank - 1, indexed = layout.rank() - 1; axis >= 0 && indexed >= rank; --axis) {
      if (layout.strides[axis] == 0 && layout.shape[axis] != 1)
        layout.strides[axis] = layout.strides[indexed--];
    }
    layout.shape.resize(rank);
    layout.strides.resize(rank);
    return layout.order();
  }

  void offer_parts(const Node& concat, int axis) {
    Dim start = 0;
    for (const Value part : concat.inputs) {
      Operand place = homes_.at(concat.output());
      place.layout = place.layout.sliced(axis, start, part.dim(axis));
      offer(part, place, Dims(buffer_shapes_.at(concat.output())), overwriters_[concat.output()]);
      start = start + part.dim(axis);
    }
  }

  // Whether parts that alternate in memory would each be copied there. One copy of the whole is far faster.
  bool interleaves_copies(const Node& concat, const Operand& place) const {
    constexpr std::int64_t kShortRun = 8;
    const int axis = concat.as<Concat>()->axis;
    if (place.layout.strides[axis] != 1) return false;
    return std::ranges::any_of(concat.inputs, [&](Value part) {
      const ViewChain chain(part);
      const Node& source = *chain.root.node;
      if (!needs_kernel(source) || takes_any_layout(source) ||
          !provably(is_at_most(part.dim(axis), kShortRun)))
        return false;
      const std::optional<Layout> layout =
          layout_of_root(chain, place.layout.sliced(axis, 0, part.dim(axis)));
      return layout && !can_write(source, chain.root.index, {.dtype = place.dtype, .layout = *layout});
    });
  }

  bool can_write(const Node& node, int result, const Operand& place) const {
    if (node.is(Form::placed)) return !interleaves_copies(node, place);
    if (takes_any_layout(node)) return true;
    if (node.traits.layouts == Layouts::natural)
      return backend_.family_of(node)->can_write(node, result, place);
    // A user's kernel counts on alignment.
    return place.layout.is_dense() && (node.as<Custom>() == nullptr || place.layout.offset == 0);
  }

  // Has the kernel behind `value` write to `place`, if it can. `overwriter` later changes what lies there.
  void offer(Value value, Operand place, const Dims& buffer_shape, const Node* overwriter = nullptr) {
    const ViewChain chain(value);
    const Node& node = *chain.root.node;
    const std::optional<Layout> layout = layout_of_root(chain, place.layout);
    if (!layout || !needs_kernel(node) || homes_.contains(chain.root)) return;
    place.layout = *layout;
    const int known_in = std::max(
        {stages_.of(buffer_shape), stages_.of(layout->strides), stages_.of(std::span(&layout->offset, 1))});
    if (known_in > stage_of_.at(&node)) return;
    if (!can_write(node, chain.root.index, place)) return;
    if (overwriter != nullptr && !readers_.may_overwrite(*overwriter, chain.root)) return;
    overwriters_[chain.root] = overwriter;
    homes_[chain.root] = std::move(place);
    buffer_shapes_[chain.root] = buffer_shape;
  }

  const Graph& graph_;
  const Backend& backend_;
  BlockBuilder& block_;
  LastReaders readers_;
  Stages stages_;
  std::vector<const Node*> nodes_;
  std::unordered_map<const Node*, int> stage_of_;
  std::unordered_map<Value, Layout> preferred_;
  std::unordered_map<Value, Dims> buffer_shapes_;  // What the size of each home's buffer depends on.
  std::unordered_map<Value, const Node*> overwriters_;
  Homes homes_;
};

}  // namespace

Stages::Stages(const Graph& graph) {
  int stage = 0;
  for (const Node* control : graph.controls) {
    ++stage;
    for (const Dim& bound : symbols_bound_by(*control)) bound_in_[bound.as_symbol()->id] = stage;
  }
}

int Stages::of(std::span<const Dim> dims) const {
  int latest = 0;
  for (const Dim& dim : dims) {
    dim.for_each_symbol([&](const Symbol& symbol) {
      if (const auto found = bound_in_.find(symbol.id); found != bound_in_.end())
        latest = std::max(latest, found->second);
    });
  }
  return latest;
}

std::optional<Layout> layout_of_root(const ViewChain& chain, Layout layout) {
  if (!chain.is_invertible()) return std::nullopt;
  std::optional<Layout> result = std::move(layout);
  for (size_t i = chain.views.size(); result && i-- > 0;) {
    const Node& view = *chain.views[i];
    result = view_of(view).inverted(view.inputs[0].shape())->apply(*result);
  }
  return result;
}

bool needs_kernel(const Node& node) {
  return !node.constant && (node.is(Form::kernel) || node.is(Form::placed));
}

Layout natural_input_layout(const Backend& backend, const Node& node, int index) {
  const Role role = node.role(index);
  const bool is_like_result = role != Role::exact && role != Role::filter && role != Role::table;
  return natural_layout(backend, node, node.inputs[index].type(),
                        is_like_result ? node.traits.order : Order::row_major);
}

bool is_updated_in_place(const Graph& graph, Value input, Value output) {
  if (input.type() != output.type()) return false;
  const Node& last = *ViewChain(output).root.node;
  if (&last != input.node && !last.traits.updates_in_place) return false;
  const LastReaders readers(graph);
  for (const Node* writer = nullptr;;) {
    const ViewChain chain(output);
    const std::optional<Layout> layout = layout_of_root(chain, Layout::dense(output.shape()));
    if (!layout || !layout->is_dense()) return false;
    if (writer != nullptr && !readers.may_overwrite(*writer, chain.root)) return false;
    writer = chain.root.node;
    if (!writer->traits.updates_in_place) return chain.root == input;
    output = writer->inputs[0];
  }
}

std::optional<std::size_t> input_to_share(const Graph& graph, Value output) {
  const auto position_of = [](Value value) {
    const auto* input = producer<Input>(value);
    return input != nullptr ? std::optional<std::size_t>(input->position) : std::nullopt;
  };
  Value source = ViewChain(output).root;
  if (producer<Append>(output) != nullptr) {
    // An axis that the model leaves open has been cut to its required size.
    source = ViewChain(output.node->inputs[0]).root;
    const std::optional<std::size_t> position = position_of(source);
    const auto is_whole = [](const Node* view) {
      return view->as<Slice>() && view->as<Slice>()->start == 0 && view->as<Slice>()->step == 1;
    };
    const bool fits = position && std::ranges::all_of(ViewChain(output.node->inputs[0]).views, is_whole) &&
                      Uses(graph).through_views(source).size() == 1;
    return fits ? position : std::nullopt;
  }
  while (source.node->traits.updates_in_place) source = ViewChain(source.node->inputs[0]).root;
  const std::optional<std::size_t> position = position_of(source);
  return position && is_updated_in_place(graph, source, output) ? position : std::nullopt;
}

Operand add_temporary(BlockBuilder& block, DType dtype, const Layout& layout) {
  Dim last = 0;
  for (int axis = 0; axis < layout.rank(); ++axis)
    last = last + (layout.shape[axis] - 1) * layout.strides[axis];
  const Dim elements = is_less(0, product(layout.shape)) * (last + 1);
  const Dim bytes = elements * static_cast<std::int64_t>(size_of(dtype));
  return {.dtype = dtype, .layout = layout, .buffer = block.add_buffer(plan::Buffer::Kind::temporary, bytes)};
}

Homes place_tensors(const Graph& graph, const Backend& backend, std::span<const std::uint32_t> output_buffers,
                    BlockBuilder& block) {
  return Placer(graph, backend, block).place(output_buffers);
}

}  // namespace ingot
