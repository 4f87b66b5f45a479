#include <algorithm>

#include "base/error.h"
#include "ingot/partition.h"

namespace ingot {
namespace {

using Groups = std::vector<std::vector<std::size_t>>;

// Taken nodes and the others alternate, and each node runs in the first turn of its kind that it can.
Groups in_earliest_turns(const std::vector<GraphNode>& nodes, bool taken_go_first) {
  Groups turns;
  std::vector<std::size_t> turn_of;
  for (const GraphNode& node : nodes) {
    std::size_t turn = node.is_taken == taken_go_first ? 0 : 1;
    for (const std::size_t read : node.reads) {
      if (read >= turn_of.size()) {
        fail(Code::bad_argument, "node {} reads node {}, which does not come before it", turn_of.size(),
             read);
      }
      turn = std::max(turn, turn_of[read] + (nodes[read].is_taken == node.is_taken ? 0 : 1));
    }
    if (turn >= turns.size()) turns.resize(turn + 1);
    turns[turn].push_back(turn_of.size());
    turn_of.push_back(turn);
  }
  std::erase_if(turns, [](const auto& turn) { return turn.empty(); });
  return turns;
}

}  // namespace

std::vector<std::vector<std::size_t>> group_nodes(const std::vector<GraphNode>& nodes) {
  const auto cost = [&](const Groups& groups) {
    const auto is_taken = [&](const auto& group) { return nodes[group.front()].is_taken; };
    return std::pair(std::ranges::count_if(groups, is_taken), groups.size());
  };
  Groups taken_first = in_earliest_turns(nodes, true);
  Groups taken_second = in_earliest_turns(nodes, false);
  return cost(taken_second) < cost(taken_first) ? std::move(taken_second) : std::move(taken_first);
}

}  // namespace ingot
