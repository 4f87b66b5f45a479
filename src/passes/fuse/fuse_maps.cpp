// Fusion of Maps. InliningChoice decides which Maps are worth computing inside their readers; a walk from the
// inputs then splices them in, moving the views between them onto their inputs.
#include <algorithm>
#include <unordered_set>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/map.h"
#include "ir/shorten.h"
#include "passes/fuse/inlining_choice.h"
#include "passes/fuse/region_builder.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// These bound registers, kernel arguments and compile time.
constexpr size_t kMostInstructions = 160;
constexpr size_t kMostInputs = 24;
constexpr size_t kMostIndexInstructions = 48;

// Arithmetic on indices reads no memory, so every reader does its own.
bool is_index_arithmetic(const Node& node, const Map& map) {
  const auto is_slow = [](const Instruction& at) {
    return is_costly(at.op) && at.op != ScalarOp::div && at.op != ScalarOp::rem;
  };
  return node.generated && map.program.code.size() <= kMostIndexInstructions &&
         std::ranges::none_of(map.program.code, is_slow);
}

// Codes are a half or a quarter of the bytes of their values, so every reader converts its own.
bool is_dequantization(const Node& node, const Map& map) {
  constexpr size_t kLongest = 8;
  const auto is_large = [](Value input) { return !ViewChain(input).root.is_constant(); };
  const auto codes = std::ranges::find_if(node.inputs, is_large);
  return std::ranges::count_if(node.inputs, is_large) == 1 && size_of(codes->dtype()) == 1 &&
         codes->dtype() != DType::boolean && is_float(map.dtype()) && size_of(map.dtype()) > 1 &&
         map.program.code.size() <= kLongest && is_cheap(map) && map.program.is_elementwise();
}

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
    RegionBuilder::Built region = builder_.finish(result);
    fused_.replace_program(std::move(region.program));
    return graph.emit(fused_, region.inputs);
  }

 private:
  std::optional<int> try_inlining(Value input) {
    if (const auto found = spliced_.find(input); found != spliced_.end()) return found->second;
    const ViewChain chain(input);
    const Node& node = *chain.root.node;
    const auto* map = node.as<Map>();
    if (map == nullptr ||
        !(inlined_.contains(&node) || is_index_arithmetic(node, *map) || is_dequantization(node, *map)))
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
    if (tail == nullptr || node.constant || !tail->program.is_elementwise()) return {};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ViewChain chain(inputs[i]);
      const auto* reduction = producer<Map>(chain.root);
      if (reduction == nullptr || !reduction->one_per_row() || !only_squeezes(chain, inputs[i])) continue;
      if (chain.root.is_constant() || uses.sole_reader(ViewChain(node.inputs[i]).root) != &node) continue;
      if (reduction->program.code.size() + tail->program.code.size() > kMostInstructions) continue;

      inherit_origins(*chain.root.node);
      RegionBuilder builder;
      const int total = builder.splice(reduction->program, chain.root.node->inputs);
      RegionBuilder::Built region = builder.finish(builder.splice(tail->program, inputs, [&](Value input) {
        return input == inputs[i]
                   ? total
                   : builder.load(graph.emit(Broadcast(reduction->shape), {undo_views(chain, input)}));
      }));
      Map fused = *reduction;
      fused.replace_program(std::move(region.program));
      fused.stores.front().dtype = tail->dtype();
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
    const auto* old = node.as<Map>();
    if (old == nullptr) return {};
    Map map = *old;
    drop_final_rounding(map.program, map.dtype());
    map.stores.front().value = map.program.result();
    return {graph.emit(std::move(map), inputs)};
  });
}

}  // namespace ingot
