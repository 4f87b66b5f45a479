#include <algorithm>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {

void nest_concats(Graph& graph) {
  struct Earlier {
    int axis;
    Values parts;
    Value whole;
  };
  // Of those that begin alike. Looking at all would take the square of their number.
  constexpr std::size_t kLatest = 64;
  std::unordered_map<Value, std::vector<Earlier>> by_first_part;

  rewrite(graph, [&](const Node& node, const Values& parts) -> Values {
    const auto* joined = node.as<Concat>();
    if (joined == nullptr || node.constant) return {};
    std::vector<Earlier>& family = by_first_part[parts[0]];
    Values fewest = parts;
    for (const Earlier& earlier : std::span(family).last(std::min(family.size(), kLatest))) {
      const bool is_prefix = earlier.axis == joined->axis && earlier.parts.size() < parts.size() &&
                             std::equal(earlier.parts.begin(), earlier.parts.end(), parts.begin());
      if (!is_prefix || parts.size() - earlier.parts.size() + 1 >= fewest.size()) continue;
      fewest = {earlier.whole};
      fewest.insert(fewest.end(), parts.begin() + std::ssize(earlier.parts), parts.end());
    }
    const Value whole = graph.emit(Concat(joined->axis), fewest);
    family.push_back({joined->axis, parts, whole});
    return {whole};
  });
}

}  // namespace ingot
