#pragma once

#include <map>
#include <string>
#include <string_view>

#include "ir/graph.h"

namespace ingot {

// Why each layer has the precision that it has, by the name of its origin. The first reason given stands.
using Reasons = std::map<std::string, std::string>;

inline void explain(const Node& node, std::string_view reason, Reasons& reasons) {
  for (const int origin : node.origins) reasons.try_emplace(node.graph->origin_name(origin), reason);
}

}  // namespace ingot
