// Fusion of Maps. A walk from the outputs decides which Maps are worth computing inside their readers; a
// walk from the inputs then splices them in, moving the views between them onto their inputs.
#include <algorithm>
#include <unordered_set>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/map.h"
#include "ir/shorten.h"
#include "passes/fuse/region_builder.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// These bound registers, kernel arguments and compile time.
constexpr size_t kMostInstructions = 160;
constexpr size_t kMostInputs = 24;
constexpr size_t kMostIndexInstructions = 48;

bool is_indexed(const Node& map, int input) {
  return map.inputs[input].shape().size() > map.as<Map>()->shape.size();
}

template <class Predicate>
bool any_instruction(const Map& map, Predicate holds) {
  return std::any_of(map.program.code.begin(), map.program.code.end(), holds);
}

bool gathers(const Map& map) {
  return any_instruction(map,
                         [](const Instruction& at) { return at.op == ScalarOp::load && !at.args.empty(); });
}

bool is_cheap(const Map& map) {
  return !any_instruction(map, [](const Instruction& at) { return is_costly(at.op); });
}

// Arithmetic on indices reads no memory, so every reader does its own.
bool is_index_arithmetic(const Node& node) {
  const Map& map = *node.as<Map>();
  const auto is_slow = [](const Instruction& at) {
    return is_costly(at.op) && at.op != ScalarOp::div && at.op != ScalarOp::rem;
  };
  return node.generated && map.program.code.size() <= kMostIndexInstructions &&
         !any_instruction(map, is_slow);
}

// Codes are a half or a quarter of the bytes of their values, so every reader converts its own.
bool is_dequantization(const Node& node) {
  constexpr size_t kLongest = 8;
  const Map& map = *node.as<Map>();
  const auto is_large = [](Value input) { return !ViewChain(input).root.is_constant(); };
  const auto codes = std::ranges::find_if(node.inputs, is_large);
  return std::ranges::count_if(node.inputs, is_large) == 1 && size_of(codes->dtype()) == 1 &&
         codes->dtype() != DType::boolean && is_float(map.dtype) && size_of(map.dtype) > 1 &&
         map.program.code.size() <= kLongest && is_cheap(map) && !gathers(map);
}

bool broadcasts(const ViewChain& chain) {
  return std::any_of(chain.views.begin(), chain.views.end(),
                     [](const Node* view) { return view->as<Broadcast>(); });
}

// Whether a reader with that iteration space sees a reducing Map's rows as its own.
bool shares_rows(const Map& map, const ViewChain& chain, const Dims& shape) {
  if (shape != map.shape) return false;
  return map.one_per_row ? chain.views.size() == 1 && broadcasts(chain) : chain.views.empty();
}

class InliningChoice {
 public:
  // With `takes_epilogue`, only what an epilogue can hold is joined.
  InliningChoice(const Graph& graph, NodePredicate takes_epilogue)
      : uses_(graph), takes_epilogue_(std::move(takes_epilogue)), members_(graph.node_count()) {
    // Deepest first: of two products that meet in one Map, the later one gets it as its epilogue.
    const std::vector<int> depths = depths_of(graph);
    std::vector<const Node*> nodes = graph.nodes();
    if (takes_epilogue_) find_sources(nodes, depths);
    std::stable_sort(nodes.begin(), nodes.end(),
                     [&](const Node* a, const Node* b) { return depths[a->id] > depths[b->id]; });
    for (const Node* node : nodes) {
      if (node->as<Map>() != nullptr) place(*node);
    }
  }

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
    bool through_codes = false;
    bool leads_on = false;  // All its readers are such Maps too.
  };

  static bool holds_codes(const Node& node) {
    return size_of(node.types[0].dtype) == 1 && node.types[0].dtype != DType::boolean;
  }

  void find_sources(const std::vector<const Node*>& nodes, const std::vector<int>& depths) {
    const auto is_elementwise = [&](const Use& use) {
      return use.node != nullptr && use.node->as<Map>() != nullptr && fits_epilogue(*use.node->as<Map>());
    };
    sources_.resize(members_.size());
    for (const Node* node : nodes) {
      if (!is_elementwise({node})) continue;
      Source& mine = sources_[node->id] = {product_read_by(*node)};
      for (const Value input : node->inputs) {
        const Value from = ViewChain(input).root;
        const Source& theirs = sources_[from.node->id];
        if (!theirs.leads_on) continue;
        if (mine.product == nullptr || depths[theirs.product->id] > depths[mine.product->id])
          mine = {theirs.product, theirs.through_codes || holds_codes(*from.node)};
      }
      mine.leads_on =
          mine.product != nullptr && std::ranges::all_of(uses_.through_views(node->output()), is_elementwise);
    }
  }

  // Where two quantised layers meet, the earlier one's chain is cut where it has codes, or else at its end.
  bool belongs_to_another(const Node& node, const Node& root) const {
    if (sources_.empty()) return false;
    const Source& mine = sources_[node.id];
    const Node* theirs = sources_[root.id].product;
    if (mine.product == nullptr || theirs == nullptr || mine.product == theirs) return false;
    return holds_codes(node) ||
           (!mine.through_codes && (multiplies_codes(*mine.product) || multiplies_codes(*theirs)));
  }

  void place(const Node& node) {
    const Map& map = *node.as<Map>();
    members_[node.id] = try_joining(node).value_or(Member{&node});
    Member& group = members_[members_[node.id].root->id];
    if (!map.reduced_axes.empty()) group.reduced_axes = map.reduced_axes;
    if (group.product == nullptr) group.product = product_read_by(node);
  }

  const Node* product_read_by(const Node& node) const {
    for (const Value input : node.inputs) {
      const Node& source = *ViewChain(input).root.node;
      if (takes_epilogue_ && is_product(source) && takes_epilogue_(source)) return &source;
    }
    return nullptr;
  }

  bool fits_epilogue(const Map& map) const { return map.reduced_axes.empty() && !gathers(map); }

  std::optional<Member> try_joining(const Node& node) const {
    const Map& map = *node.as<Map>();
    if (node.constant) return std::nullopt;
    std::optional<Member> joined;
    for (const Use& use : uses_.through_views(node.output())) {
      const Map* reader = use.node != nullptr ? use.node->as<Map>() : nullptr;
      if (reader == nullptr || is_indexed(*use.node, use.input)) return std::nullopt;
      const ViewChain chain(use.value);
      if (takes_epilogue_ && !(fits_epilogue(map) && fits_epilogue(*reader) && is_invertible(chain)))
        return std::nullopt;

      const Member& at = members_[use.node->id];
      Member mine{at.root, at.viewpoint, at.repeated};
      if (map.reduced_axes.empty()) {
        for (const Node* view : chain.views)
          mine.viewpoint = mine.viewpoint * 31 + std::hash<std::string>()(view->op->attributes());
        mine.repeated = mine.repeated || broadcasts(chain);
      } else {
        const std::vector<int>& axes = members_[at.root->id].reduced_axes;
        if (!shares_rows(map, chain, reader->shape) || (!axes.empty() && axes != map.reduced_axes))
          return std::nullopt;
      }
      if (joined && joined->root != mine.root) return std::nullopt;
      mine.repeated = mine.repeated || (joined && (joined->repeated || joined->viewpoint != mine.viewpoint));
      joined = mine;
    }
    if (!joined || (joined->repeated && !is_cheap(map)) || belongs_to_another(node, *joined->root))
      return std::nullopt;
    const Node* theirs = members_[joined->root->id].product;
    const Node* mine = product_read_by(node);
    return theirs != nullptr && mine != nullptr && theirs != mine ? std::nullopt : joined;
  }

  Uses uses_;
  NodePredicate takes_epilogue_;
  std::vector<Member> members_;
  std::vector<Source> sources_;
};

// Splices producers into one reader.
class Splicer {
 public:
  Splicer(const Map& reader, const std::unordered_set<const Node*>& inlined)
      : fused_(reader), inlined_(inlined) {}

  Value build(Graph& graph, const Values& inputs) {
    instructions_ = fused_.program.code.size();
    inputs_ = inputs.size();
    const int result =
        builder_.splice(fused_.program, inputs, [&](Value input) { return try_inlining(input); });
    RegionBuilder::Region region = builder_.finish(result);
    fused_.program = std::move(region.program);
    return graph.emit(fused_, region.inputs);
  }

 private:
  std::optional<int> try_inlining(Value input) {
    if (const auto found = spliced_.find(input); found != spliced_.end()) return found->second;
    const ViewChain chain(input);
    const Node& node = *chain.root.node;
    const auto* map = node.as<Map>();
    if (map == nullptr || !(inlined_.contains(&node) || is_index_arithmetic(node) || is_dequantization(node)))
      return std::nullopt;
    if (instructions_ + map->program.code.size() > kMostInstructions) return std::nullopt;
    if (inputs_ + node.inputs.size() > kMostInputs) return std::nullopt;

    Values sources = node.inputs;
    if (map->reduced_axes.empty()) {
      for (Value& source : sources) {
        const Value viewed = apply_views(chain, source, source.rank() - chain.root.rank());
        if (viewed != source && has_long_view_chain(viewed)) return std::nullopt;
        if (copies_behind(viewed) > copies_behind(source)) return std::nullopt;
        source = viewed;
      }
    } else {
      const bool axes_agree = fused_.reduced_axes.empty() || fused_.reduced_axes == map->reduced_axes;
      if (!axes_agree || !shares_rows(*map, chain, fused_.shape)) return std::nullopt;
      fused_.reduced_axes = map->reduced_axes;
    }
    instructions_ += map->program.code.size();
    inputs_ += node.inputs.size();
    if (!node.generated) inherit_origins(node);
    return spliced_[input] = builder_.splice(map->program, sources);
  }

  Map fused_;
  const std::unordered_set<const Node*>& inlined_;
  RegionBuilder builder_;
  std::unordered_map<Value, int> spliced_;
  size_t instructions_ = 0;
  size_t inputs_ = 0;
};

void fuse_maps(Graph& graph, const NodePredicate& takes_epilogue) {
  const InliningChoice choice(graph, takes_epilogue);
  std::unordered_set<const Node*> inlined;
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    const auto* map = node.as<Map>();
    if (map == nullptr || (node.constant && !node.generated)) return {};
    const int first_new = graph.node_count();
    const Value fused = Splicer(*map, inlined).build(graph, inputs);
    // An identity may have given back an older node, which has readers of its own.
    const Node* made = ViewChain(fused).root.node;
    if (choice.is_inlined(node) && (made == &node || made->id >= first_new)) inlined.insert(made);
    return {fused};
  });
}

// Whether a chain only adds and removes axes of size 1.
bool only_squeezes(const ViewChain& chain, Value end) {
  const auto without_ones = [](Dims shape) {
    std::erase(shape, Dim(1));
    return shape;
  };
  const bool reshapes = chain.views.size() == 1 && chain.views[0]->as<Reshape>() != nullptr;
  return chain.views.empty() || (reshapes && without_ones(chain.root.shape()) == without_ones(end.shape()));
}

// Arithmetic on a reduction's result, such as a mean's division, moves into the reduction.
void fuse_row_tails(Graph& graph) {
  const Uses uses(graph);
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    const auto* tail = node.as<Map>();
    if (tail == nullptr || node.constant || !tail->reduced_axes.empty() || gathers(*tail)) return {};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ViewChain chain(inputs[i]);
      const auto* reduction = producer<Map>(chain.root);
      if (reduction == nullptr || !reduction->one_per_row || !only_squeezes(chain, inputs[i])) continue;
      if (chain.root.is_constant() || uses.sole_reader(ViewChain(node.inputs[i]).root) != &node) continue;
      if (reduction->program.code.size() + tail->program.code.size() > kMostInstructions) continue;

      inherit_origins(*chain.root.node);
      RegionBuilder builder;
      const int total = builder.splice(reduction->program, chain.root.node->inputs);
      RegionBuilder::Region region = builder.finish(builder.splice(tail->program, inputs, [&](Value input) {
        return input == inputs[i]
                   ? total
                   : builder.load(graph.emit(Broadcast(reduction->shape), {undo_views(chain, input)}));
      }));
      Map fused = *reduction;
      fused.program = std::move(region.program);
      fused.dtype = tail->dtype;
      return {apply_views(chain, graph.emit(std::move(fused), region.inputs))};
    }
    return {};
  });
}

}  // namespace

void fuse_elementwise(Graph& graph, const NodePredicate& takes_epilogue) { fuse_maps(graph, takes_epilogue); }

void fuse_regions(Graph& graph) {
  fuse_row_tails(graph);
  fuse_maps(graph, {});
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (node.as<Map>() == nullptr) return {};
    Map map = *node.as<Map>();
    drop_final_rounding(map.program, map.dtype);
    return {graph.emit(std::move(map), inputs)};
  });
}

}  // namespace ingot
