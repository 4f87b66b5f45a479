// A transposed convolution is several convolutions whose results are joined, and a vision transformer puts a
// token before its patches. What follows such a concatenation can be the epilogue of each layer before it.
#include <algorithm>
#include <optional>

#include "ir/build.h"
#include "ir/ops/map.h"
#include "ir/ops/views.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

class ConcatSplitter {
 public:
  ConcatSplitter(const Graph& graph, const NodePredicate& takes_epilogue)
      : uses_(graph), takes_epilogue_(takes_epilogue) {}

  // Which input of a Map is such a concatenation, if all its others are constants.
  std::optional<size_t> joined_input(const Node& node) const {
    const auto* map = node.as<Map>();
    if (map == nullptr || node.constant || !map->program.is_elementwise()) return std::nullopt;
    if (std::ranges::count_if(node.inputs, varies) != 1) return std::nullopt;
    // An output may need another layout than the layers have, which the Map gives it in passing.
    const auto is_output = [](const Use& use) { return use.node == nullptr; };
    if (std::ranges::any_of(uses_.through_views(node.output()), is_output)) return std::nullopt;

    const auto input = std::ranges::find_if(node.inputs, varies);
    const bool is_joined = producer<Concat>(rearranged_from(*input)) != nullptr && ends_layers(*input, node);
    return is_joined ? std::optional(input - node.inputs.begin()) : std::nullopt;
  }

 private:
  static bool varies(Value value) { return !ViewChain(value).root.is_constant(); }

  // Whether all of the value that varies comes from layers, straight to that reader and to no other.
  bool ends_layers(Value value, const Node& reader) const {
    const Value source = rearranged_from(value);
    const Node& node = *source.node;
    if (node.is(Form::view) || uses_.through_views(source).size() != 1 ||
        uses_.sole_reader(source) != &reader)
      return false;
    if (node.traits.takes_epilogue) return takes_epilogue_(node);
    const auto is_layer = [&](Value input) { return varies(input) && ends_layers(input, node); };
    if (const auto* map = node.as<Map>())
      return map->program.is_elementwise() && std::ranges::any_of(node.inputs, is_layer);
    return node.as<Concat>() != nullptr && std::ranges::any_of(node.inputs, varies) &&
           std::ranges::all_of(node.inputs, [&](Value part) { return !varies(part) || is_layer(part); });
  }

  Uses uses_;
  const NodePredicate& takes_epilogue_;
};

// The Map of the inputs, as a concatenation of Maps of the parts of one of them.
Value by_parts(const Map& map, Values inputs, size_t joined) {
  const ViewChain chain(inputs[joined]);
  const auto* concatenation = producer<Concat>(chain.root);
  if (concatenation == nullptr || !chain.is_invertible() || chain.root.is_constant())
    return chain.root.graph().emit(Map(inputs[joined].shape(), *map.region()), inputs);

  const int axis = concatenation->axis;
  for (Value& input : inputs) input = undo_views(chain, input);
  Values results;
  Dim start = 0;
  for (const Value part : chain.root.node->inputs) {
    Values of_part;
    for (const Value input : inputs) of_part.push_back(slice(input, axis, start, part.dim(axis)));
    of_part[joined] = part;
    results.push_back(by_parts(map, of_part, joined));
    start = start + part.dim(axis);
  }
  return apply_views(chain, concat(results, axis));
}

// Whether the constants can follow the parts without being copied.
bool moves_constants_freely(const Values& inputs, size_t joined) {
  const ViewChain chain(inputs[joined]);
  return std::ranges::all_of(inputs, [&](Value input) {
    return input == inputs[joined] || copies_behind(undo_views(chain, input)) <= copies_behind(input);
  });
}

}  // namespace

void split_at_concats(Graph& graph, const NodePredicate& takes_epilogue) {
  const ConcatSplitter splitter(graph, takes_epilogue);
  bool has_split = false;
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    const std::optional<size_t> joined = splitter.joined_input(node);
    if (!joined || !moves_constants_freely(inputs, *joined)) return {};
    has_split = true;
    return {by_parts(*node.as<Map>(), inputs, *joined)};
  });
  if (has_split) fuse_elementwise(graph, takes_epilogue);
}

}  // namespace ingot
