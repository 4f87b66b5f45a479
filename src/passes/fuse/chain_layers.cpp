// A wide tensor between two narrow layers costs more to move than to compute: a bottleneck's last convolution
// and the next one's first, or the two layers of a small MLP. Chained, it is not read back, and only what
// others need of it is written.
#include <algorithm>
#include <optional>
#include <unordered_map>

#include "base/dtype.h"
#include "ir/ops/chain.h"
#include "ir/ops/products.h"
#include "passes/fuse/layer_parts.h"
#include "passes/fuse/optional_fusions.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

bool is_plain_layer_of_rows(const Node& node) {
  if (node.constant || node.types.size() != 1) return false;
  const auto* conv = anchor_as<Conv>(node);
  const bool is_of_rows = conv != nullptr
                              ? conv->window.is_pointwise() && conv->groups == 1 && !conv->has_padded_filters
                              : anchor_as<MatMul>(node) != nullptr && node.output().rank() == 2;
  const auto* fused = node.as<Fused>();
  return is_of_rows && node.inputs[1].is_constant() &&
         (fused == nullptr || (!fused->prologue && !fused->pairs_columns));
}

// Every so many lines and columns of a picture, as a shortcut with a stride takes them.
struct Subsampling {
  std::int64_t step = 1;
  const Node* last = nullptr;  // The second of the two slices.
};

std::optional<Subsampling> find_subsampling(const Node* reader, const Uses& uses) {
  const auto step_along = [](const Node* node, int axis) -> std::int64_t {
    const Slice* cut = node != nullptr ? node->as<Slice>() : nullptr;
    if (cut == nullptr || cut->axis != axis || cut->start != 0 || !cut->step.is_constant() ||
        cut->step.value() < 2)
      return 0;
    return cut->size == ceil_div(node->inputs[0].dim(axis), cut->step) ? cut->step.value() : 0;
  };
  const std::int64_t step = step_along(reader, 2);
  if (step == 0 || reader->output().rank() != 4 || uses.direct(reader->output()).size() != 1)
    return std::nullopt;
  const Node* next = uses.direct(reader->output())[0].node;
  return step_along(next, 3) == step ? std::optional(Subsampling{step, next}) : std::nullopt;
}

Values emit_chain(const LayerParts& first, const LayerParts& second, std::int64_t kept_step) {
  Values inputs{first.matrix, first.weights};
  inputs.insert(inputs.end(), first.epilogue_inputs.begin(), first.epilogue_inputs.end());
  inputs.push_back(second.weights);
  inputs.insert(inputs.end(), second.epilogue_inputs.begin(), second.epilogue_inputs.end());
  return first.matrix.graph().add(std::make_shared<Chain>(first.op, second.op, kept_step), inputs);
}

class LayerChainer {
 public:
  LayerChainer(const Graph& graph, const FusionRules& rules) : uses_(graph), rules_(rules) {}

  Values rewritten(const Node& node, const Values& inputs) {
    if (const auto made = made_.find(&node); made != made_.end()) return {made->second};
    if (!is_plain_layer_of_rows(node)) return {};
    if (const Values last = end_chain(node, inputs); !last.empty()) return last;
    return begin_chain(node, inputs);
  }

 private:
  // Where nothing else reads the tensor between them, the chain stands in the second's place.
  Values end_chain(const Node& second, const Values& inputs) const {
    const Node& first = *inputs[0].node;
    if (!is_plain_layer_of_rows(first) || uses_.direct(second.inputs[0]).size() != 1) return {};
    return offer(first, first.inputs, second, inputs, 0);
  }

  // Otherwise it stands in the first's, where only constants are sure to be ready for the second.
  Values begin_chain(const Node& first, const Values& inputs) {
    const std::span<const Use> readers = uses_.direct(first.output());
    const auto can_follow = [](const Use& use) {
      return use.node != nullptr && use.input == 0 && is_plain_layer_of_rows(*use.node) &&
             std::ranges::all_of(std::span(use.node->inputs).subspan(1),
                                 [](Value input) { return ViewChain(input).root.is_constant(); });
    };
    const auto follower = std::ranges::find_if(readers, can_follow);
    if (follower == readers.end() || readers.size() == 1) return {};
    const Node& second = *follower->node;
    const std::optional<Subsampling> subsampling =
        readers.size() == 2 ? find_subsampling(readers[follower == readers.begin() ? 1 : 0].node, uses_)
                            : std::nullopt;

    const Values results = offer(first, inputs, second, second.inputs, subsampling ? subsampling->step : 1);
    if (results.empty()) return {};
    made_[&second] = results[0];
    if (!subsampling) return {results[1]};
    made_[subsampling->last] = results[1];
    return {};  // The first is left without readers.
  }

  Values offer(const Node& first, const Values& first_inputs, const Node& second, const Values& second_inputs,
               std::int64_t kept_step) const {
    // A smaller tensor passes through the cache, and two kernels spread better over the device.
    constexpr std::int64_t kFewestBytes = 4 << 20;
    constexpr std::int64_t kBytesOfSureGain = 32 << 20;
    const Type& middle = first.types[0];
    const std::int64_t bytes =
        product(middle.shape).typical() * static_cast<std::int64_t>(size_of(middle.dtype));
    if (bytes < kFewestBytes || anchor_of(first).name() != anchor_of(second).name()) return {};

    Graph& graph = *first.graph;
    const auto own_origins = graph.current_origins;
    inherit_origins(first);
    inherit_origins(second);
    const Values results = emit_chain({first, first_inputs}, {second, second_inputs}, kept_step);
    graph.current_origins = own_origins;
    const std::string kind = fmt::format("chain {} {} {} {}", first.inputs[0].type(), middle.shape[1],
                                         second.output().dim(1), kept_step);
    const bool is_made = rules_.has_kernel(*results[0].node) &&
                         rules_.accepts({kind, bytes >= kBytesOfSureGain, {&first, &second}});
    return is_made ? results : Values();
  }

  Uses uses_;
  const FusionRules& rules_;
  std::unordered_map<const Node*, Value> made_;  // What stands for later nodes.
};

}  // namespace

void chain_layers(Graph& graph, const FusionRules& rules) {
  LayerChainer chainer(graph, rules);
  rewrite(graph, [&](const Node& node, const Values& inputs) { return chainer.rewritten(node, inputs); });
}

}  // namespace ingot
