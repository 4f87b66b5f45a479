// A tensor with several readers has to be stored, but a reader that is elementwise need not load it again:
// the region that computes the tensor can store that reader's result too.

#include <algorithm>
#include <unordered_map>

#include "ir/ops/map.h"
#include "passes/fuse/region_builder.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// A Map that reads a region's result, and otherwise only constants.
struct Follower {
  const Node* node = nullptr;
  Value read;  // A view of that result.
};

bool can_lead(const Node& node) {
  const Region* region = node.op->region();
  return region != nullptr && !node.traits.is_product && !region->one_per_row() && !node.generated &&
         !node.constant;
}

std::optional<Follower> as_follower(const Node& node) {
  if (!can_lead(node) || !node.op->region()->program.is_elementwise()) return std::nullopt;
  Values varying = node.inputs;
  std::erase_if(varying, [](Value input) { return ViewChain(input).root.is_constant(); });
  if (varying.size() != 1) return std::nullopt;

  const ViewChain chain(varying[0]);
  const auto moves_freely = [&](Value input) {
    return copies_behind(undo_views(chain, input)) <= copies_behind(input);
  };
  const bool fits = chain.is_invertible() && can_lead(*chain.root.node) &&
                    std::ranges::all_of(
                        node.inputs, [&](Value input) { return input == varying[0] || moves_freely(input); });
  return fits ? std::optional(Follower{&node, varying[0]}) : std::nullopt;
}

// The leader's result, and then each follower's, in the leader's shape.
Values merge(const Node& leader, const Values& inputs, const std::vector<Follower>& followers) {
  Region region = *leader.op->region();
  RegionBuilder builder;
  std::vector<int> results{builder.splice(region.program, inputs)};
  for (const Follower& follower : followers) {
    const ViewChain chain(follower.read);
    const Region& own = *follower.node->op->region();
    results.push_back(builder.splice(own.program, follower.node->inputs, [&](Value input) {
      return input == follower.read ? results.front() : builder.load(undo_views(chain, input));
    }));
    region.stores.push_back(own.stores.front());
    inherit_origins(*follower.node);
  }
  const RegionBuilder::Built built = builder.finish(results);
  region.program = built.program;
  for (size_t i = 0; i < results.size(); ++i) region.stores[i].value = built.results[i];
  return leader.graph->add(leader.op->with_region(region), built.inputs);
}

}  // namespace

void merge_readers(Graph& graph, int most_results) {
  std::unordered_map<const Node*, std::vector<Follower>> followers;
  std::unordered_map<const Node*, Value> merged;  // By follower.
  for (const Node* node : graph.nodes()) {
    const std::optional<Follower> follower = most_results > 1 ? as_follower(*node) : std::nullopt;
    if (!follower) continue;
    const Node* leader = ViewChain(follower->read).root.node;
    if (merged.contains(leader) || std::ssize(followers[leader]) + 1 == most_results) continue;
    followers[leader].push_back(*follower);
    merged[node] = {};
  }
  if (merged.empty()) return;

  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (const auto made = merged.find(&node); made != merged.end()) return {made->second};
    const auto found = followers.find(&node);
    if (found == followers.end() || found->second.empty()) return {};
    const Values results = merge(node, inputs, found->second);
    for (size_t i = 0; i < found->second.size(); ++i) {
      const Follower& follower = found->second[i];
      merged[follower.node] = apply_views(ViewChain(follower.read), results[i + 1]);
    }
    return {results[0]};
  });
}

}  // namespace ingot
