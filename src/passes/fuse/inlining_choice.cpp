#include "passes/fuse/inlining_choice.h"

#include <algorithm>

#include "base/dtype.h"

namespace ingot {
namespace {

bool is_quantized(const Node& node) {
  return size_of(node.types[0].dtype) == 1 && node.types[0].dtype != DType::boolean;
}

size_t viewpoint_through(const ViewChain& chain, size_t viewpoint) {
  constexpr size_t kMultiplier = 31;
  for (const Node* view : chain.views)
    viewpoint = viewpoint * kMultiplier + std::hash<std::string>()(view->op->attributes());
  return viewpoint;
}

bool fits_epilogue(const Map& map, const ViewChain& chain, const Map& reader) {
  return map.program.is_elementwise() && reader.program.is_elementwise() && chain.is_invertible();
}

}  // namespace

bool is_cheap(const Map& map) { return std::ranges::none_of(map.program.code, is_costly, &Instruction::op); }

bool shares_rows(const Map& map, const ViewChain& chain, const Dims& shape) {
  if (shape != map.shape) return false;
  return map.one_per_row() ? chain.views.size() == 1 && chain.repeats() : chain.views.empty();
}

InliningChoice::InliningChoice(const Graph& graph, NodePredicate takes_epilogue)
    : uses_(graph),
      takes_epilogue_(std::move(takes_epilogue)),
      maps_(graph.node_count()),
      members_(graph.node_count()),
      sources_(graph.node_count()) {
  const std::vector<int> depths = depths_of(graph);
  std::vector<const Node*> nodes = graph.nodes();
  for (const Node* node : nodes) maps_[node->id] = node->as<Map>();
  std::erase_if(nodes, [&](const Node* node) { return map_of(node) == nullptr; });
  if (forms_epilogues()) find_sources(nodes, depths);

  // Deepest first: of two products that meet in one Map, the later one gets it as its epilogue.
  std::ranges::stable_sort(nodes, std::greater(), [&](const Node* node) { return depths[node->id]; });
  for (const Node* node : nodes) place(*node);
}

const Node* InliningChoice::product_read_by(const Node& node) const {
  if (!forms_epilogues()) return nullptr;
  for (const Value input : node.inputs) {
    const Node& source = *ViewChain(input).root.node;
    if (source.traits.takes_epilogue && takes_epilogue_(source)) return &source;
  }
  return nullptr;
}

void InliningChoice::find_sources(const std::vector<const Node*>& nodes, const std::vector<int>& depths) {
  const auto is_elementwise = [&](const Node* node) {
    return map_of(node) != nullptr && map_of(node)->program.is_elementwise();
  };
  for (const Node* node : nodes) {
    if (!is_elementwise(node)) continue;
    Source& mine = sources_[node->id] = {product_read_by(*node)};
    for (const Value input : node->inputs) {
      const Node& from = *ViewChain(input).root.node;
      const Source& theirs = sources_[from.id];
      const bool is_deeper = theirs.leads_on && (mine.product == nullptr ||
                                                 depths[theirs.product->id] > depths[mine.product->id]);
      if (is_deeper) mine = {theirs.product, theirs.is_quantized_since || is_quantized(from)};
    }
    mine.leads_on = mine.product != nullptr &&
                    std::ranges::all_of(uses_.through_views(node->output()), is_elementwise, &Use::node);
  }
}

void InliningChoice::place(const Node& node) {
  const Map& map = *map_of(&node);
  members_[node.id] = group_to_join(node).value_or(Member{&node});
  Member& group = members_[members_[node.id].root->id];
  if (!map.reduced_axes.empty()) group.reduced_axes = map.reduced_axes;
  if (group.product == nullptr) group.product = product_read_by(node);
}

// A Map joins a group if all its readers are in that group, and can compute it.
std::optional<InliningChoice::Member> InliningChoice::group_to_join(const Node& node) const {
  if (node.constant) return std::nullopt;
  const Map& map = *map_of(&node);
  std::optional<Member> joined;
  for (const Use& use : uses_.through_views(node.output())) {
    std::optional<Member> seen = as_seen_by(map, use);
    if (!seen || (joined && joined->root != seen->root)) return std::nullopt;
    if (joined) seen->repeated = seen->repeated || joined->repeated || joined->viewpoint != seen->viewpoint;
    joined = seen;
  }
  if (!joined) return std::nullopt;

  const bool repeats_costly_work = joined->repeated && !is_cheap(map);
  if (repeats_costly_work || ends_another_layer(node, *joined->root) ||
      reads_another_product(node, *joined->root))
    return std::nullopt;
  return joined;
}

// The Map as a member of one reader's group, if that reader can compute it.
std::optional<InliningChoice::Member> InliningChoice::as_seen_by(const Map& map, const Use& use) const {
  const Map* reader = map_of(use.node);
  if (reader == nullptr || use.node->role(use.input) == Role::table) return std::nullopt;
  const ViewChain chain(use.value);
  if (forms_epilogues() && !fits_epilogue(map, chain, *reader)) return std::nullopt;

  const Member& at = members_[use.node->id];
  if (map.reduced_axes.empty())
    return Member{at.root, viewpoint_through(chain, at.viewpoint), at.repeated || chain.repeats()};
  const std::vector<int>& group_axes = members_[at.root->id].reduced_axes;
  const bool axes_agree = group_axes.empty() || group_axes == map.reduced_axes;
  if (!axes_agree || !shares_rows(map, chain, reader->shape)) return std::nullopt;
  return Member{at.root, at.viewpoint, at.repeated};
}

// Where two quantised layers meet, the earlier one's chain is cut where it is quantised, or else at its end.
bool InliningChoice::ends_another_layer(const Node& node, const Node& root) const {
  const Source& mine = sources_[node.id];
  const Node* theirs = sources_[root.id].product;
  if (mine.product == nullptr || theirs == nullptr || mine.product == theirs) return false;
  if (is_quantized(node)) return true;
  return !mine.is_quantized_since && (multiplies_codes(*mine.product) || multiplies_codes(*theirs));
}

// A group becomes the epilogue of one product at most.
bool InliningChoice::reads_another_product(const Node& node, const Node& root) const {
  const Node* theirs = members_[root.id].product;
  const Node* mine = product_read_by(node);
  // The last step of an activation's formula may not read its product itself.
  const Source& source = sources_[node.id];
  if (mine == nullptr && !source.is_quantized_since) mine = source.product;
  return theirs != nullptr && mine != nullptr && theirs != mine;
}

}  // namespace ingot
