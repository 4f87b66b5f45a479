#include "passes/rewrite.h"

#include <algorithm>
#include <numeric>

#include "ir/build.h"

namespace ingot {
namespace {

int result_read_by(const Use& use) { return use.value.index; }

}  // namespace

void rewrite(Graph& graph, const Rule& rule) {
  const std::vector<const Node*> nodes = graph.nodes();
  std::vector<Values> replaced(graph.node_count());
  const auto current = [&](Value old) { return replaced[old.node->id][old.index]; };
  for (NamedValue& tensor : graph.tensors) tensor.value = rearranged_from(tensor.value);
  graph.controls.clear();
  for (const Node* node : nodes) {
    Values inputs;
    for (const Value input : node->inputs) inputs.push_back(current(input));
    graph.current_origins = node->origins;
    Values results = rule(*node, inputs);
    if (results.empty()) {
      const bool unchanged = inputs == node->inputs && !node->is(Form::host);
      results = unchanged ? node->outputs() : graph.add(node->op, inputs);
    }
    replaced[node->id] = std::move(results);
  }
  for (NamedValue& output : graph.outputs) output.value = current(output.value);
  std::erase_if(graph.tensors,
                [&](const NamedValue& tensor) { return replaced[tensor.value.node->id].empty(); });
  for (NamedValue& tensor : graph.tensors) tensor.value = current(tensor.value);
  graph.current_origins.clear();
}

Value rearranged_from(Value value) {
  while (value.node->traits.rearranges) value = value.node->inputs[0];
  return value;
}

void inherit_origins(const Node& node) {
  std::vector<int>& origins = node.graph->current_origins;
  origins.insert(origins.end(), node.origins.begin(), node.origins.end());
  std::sort(origins.begin(), origins.end());
  origins.erase(std::unique(origins.begin(), origins.end()), origins.end());
}

Value apply_views(const ViewChain& chain, Value root, int trailing) {
  for (const Node* view : chain.views) root = view_of(*view).apply_to_leading(root, trailing);
  return root;
}

Value undo_views(const ViewChain& chain, Value value) {
  for (size_t i = chain.views.size(); i-- > 0;) {
    const Node& view = *chain.views[i];
    value = value.graph().add(view_of(view).inverted(view.inputs[0].shape()), {value})[0];
  }
  return value;
}

int copies_behind(Value value) {
  const ViewChain chain(value);
  const int rank = chain.root.rank();
  const bool is_picture = chain.root.node->traits.order == Order::channels_last && rank > 2;
  Layout layout = Layout::dense(chain.root.shape(), is_picture ? channels_last(rank) : row_major(rank));
  int copies = 0;
  for (const Node* view : chain.views) {
    const std::optional<Layout> next = view_of(*view).apply(layout);
    if (!next) ++copies;
    layout = next ? *next : Layout::dense(view->types[0].shape);
  }
  return copies;
}

bool varies_along(Value value, int axis) {
  const ViewChain chain(value);
  const std::optional<Layout> layout = chain.apply(Layout::dense(chain.root.shape()));
  return value.dim(axis) != 1 && (!layout || layout->strides[axis] != 0);
}

Uses::Uses(const Graph& graph) : graph_(&graph), starts_(graph.node_count() + 1) {
  std::vector<Use> all;
  for (const Node* node : graph.nodes()) {
    for (int i = 0; i < std::ssize(node->inputs); ++i) all.push_back({node, i, node->inputs[i]});
  }
  for (int i = 0; i < std::ssize(graph.outputs); ++i) all.push_back({nullptr, i, graph.outputs[i].value});

  std::ranges::stable_sort(all, {}, result_read_by);
  for (const Use& use : all) ++starts_[use.value.node->id + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  uses_.resize(all.size());
  std::vector<size_t> next = starts_;
  for (const Use& use : all) uses_[next[use.value.node->id]++] = use;
}

std::span<const Use> Uses::direct(Value value) const {
  if (!value || &value.graph() != graph_) return {};
  const int id = value.node->id;
  if (id + 1 >= std::ssize(starts_)) return {};
  const std::span<const Use> of_node(uses_.data() + starts_[id], uses_.data() + starts_[id + 1]);
  return std::ranges::equal_range(of_node, value.index, {}, result_read_by);
}

const std::vector<Use>& Uses::through_views(Value value) const {
  const auto [entry, is_new] = readers_.try_emplace(value);
  std::vector<Use>& readers = entry->second;
  if (!is_new) return readers;
  Values pending{value};
  while (!pending.empty()) {
    const Value next = pending.back();
    pending.pop_back();
    for (const Use& use : direct(next)) {
      if (use.node != nullptr && use.node->is(Form::view)) {
        pending.push_back(use.node->output());
      } else {
        readers.push_back(use);
      }
    }
  }
  return readers;
}

const Node* Uses::sole_reader(Value value) const {
  const std::vector<Use>& readers = through_views(value);
  const auto is_first = [&](const Use& use) {
    return use.node == readers[0].node && use.value == readers[0].value;
  };
  return !readers.empty() && std::all_of(readers.begin(), readers.end(), is_first) ? readers[0].node
                                                                                   : nullptr;
}

std::vector<int> depths_of(const Graph& graph) {
  std::vector<int> depths(graph.node_count());
  for (const Node* node : graph.nodes()) {
    for (const Value input : node->inputs)
      depths[node->id] = std::max(depths[node->id], depths[input.node->id] + 1);
  }
  return depths;
}

}  // namespace ingot
