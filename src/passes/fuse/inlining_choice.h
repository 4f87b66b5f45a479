// Which Maps are worth computing inside their readers. A walk from the outputs forms groups: each has a root,
// which is stored, and members, which only the group reads.
#pragma once

#include <optional>
#include <vector>

#include "ir/ops/map.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {

// Whether computing it twice is better than storing it.
bool is_cheap(const Map& map);
// Whether a reader with that iteration space sees a reducing Map's rows as its own.
bool shares_rows(const Map& map, const ViewChain& chain, const Dims& shape);

class InliningChoice {
 public:
  // With `takes_epilogue`, only what an epilogue can hold is joined.
  InliningChoice(const Graph& graph, NodePredicate takes_epilogue);

  bool is_inlined(const Node& node) const { return members_[node.id].root != &node; }

 private:
  struct Member {
    const Node* root = nullptr;
    size_t viewpoint = 0;   // Equal for members that see the root's elements through the same views.
    bool repeated = false;  // Computed for more points than it has elements.
    // Of the whole group, kept by its root.
    std::vector<int> reduced_axes;
    const Node* product = nullptr;  // The one whose epilogue it will be.
  };
  // The deepest product that elementwise Maps alone lead from.
  struct Source {
    const Node* product = nullptr;
    bool is_quantized_since = false;
    bool leads_on = false;  // All its readers are such Maps too.
  };

  const Map* map_of(const Node* node) const { return node != nullptr ? maps_[node->id] : nullptr; }
  bool forms_epilogues() const { return static_cast<bool>(takes_epilogue_); }
  const Node* product_read_by(const Node& node) const;
  void find_sources(const std::vector<const Node*>& nodes, const std::vector<int>& depths);

  void place(const Node& node);
  std::optional<Member> group_to_join(const Node& node) const;
  std::optional<Member> as_seen_by(const Map& map, const Use& use) const;
  bool ends_another_layer(const Node& node, const Node& root) const;
  bool reads_another_product(const Node& node, const Node& root) const;

  Uses uses_;
  NodePredicate takes_epilogue_;
  // These are by Node::id.
  std::vector<const Map*> maps_;
  std::vector<Member> members_;
  std::vector<Source> sources_;
};

}  // namespace ingot
