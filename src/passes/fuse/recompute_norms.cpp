// In a quantised encoder, a norm is stored twice: in 8 bits for the next layer, and in float for the residual
// addition of a later one. That epilogue can compute it again, from the norm's input and a few values of each
// row, and so the larger tensor is never written.
#include <algorithm>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/dtype.h"
#include "ir/build.h"
#include "passes/fuse/layer_parts.h"
#include "passes/fuse/optional_fusions.h"
#include "passes/match/linear_layer.h"
#include "passes/match/patterns.h"
#include "passes/quantize/quantization.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

struct RecomputedNorm {
  const Map* map = nullptr;
  std::vector<bool> is_needed;  // By instruction: whether the epilogue computes it.
  std::vector<int> row_values;  // The instructions whose results it is given.
  // Once the norm is made again.
  Values inputs;
  Values rows;
};

// What lies between the float result and the values that are the same along a row.
RecomputedNorm split_at_row_values(const Map& map) {
  const std::vector<Instruction>& code = map.program.code;
  std::vector<bool> is_of_row;
  for (const Instruction& at : code) {
    const auto is_row_or_number = [&](int argument) {
      return is_of_row[argument] || code[argument].op == ScalarOp::literal;
    };
    is_of_row.push_back(is_reduction(at.op) ||
                        (!at.args.empty() && std::ranges::all_of(at.args, is_row_or_number)));
  }
  RecomputedNorm norm{&map, std::vector<bool>(code.size())};
  norm.is_needed[map.stores[0].value] = true;
  for (int index = map.program.result(); index >= 0; --index) {
    if (!norm.is_needed[index]) continue;
    if (is_of_row[index]) {
      norm.row_values.push_back(index);
      continue;
    }
    for (const int argument : code[index].args) norm.is_needed[argument] = true;
  }
  return norm;
}

bool is_norm_stored_twice(const Node& node) {
  const auto* map = node.as<Map>();
  if (map == nullptr || map->stores.size() != 2 ||
      map->reduced_axes != std::vector{node.output().rank() - 1} || map->program.has_gather() ||
      map->program.has_check())
    return false;
  const auto varies = [](Value input) { return !as_repeated_row(input); };
  const auto x = std::ranges::find_if(node.inputs, varies);
  return std::ranges::count_if(node.inputs, varies) == 1 && size_of(x->dtype()) <= size_of(map->dtype()) &&
         size_of(map->stores[1].dtype) == 1 && std::ranges::none_of(map->stores, &Store::one_per_row);
}

// The layer whose epilogue alone reads the norm's float result, with the same rows.
const Node* sole_epilogue_of(const Node& norm, const Uses& uses) {
  const std::vector<Use>& readers = uses.through_views(norm.output());
  if (readers.size() != 1 || readers[0].node == nullptr) return nullptr;
  const Node& layer = *readers[0].node;
  const auto* fused = layer.as<Fused>();
  if (fused == nullptr || anchor_as<MatMul>(layer) == nullptr || !multiplies_codes(layer) ||
      fused->prologue || readers[0].input < fused->first_epilogue_input() ||
      layer.output().dim(1) != norm.output().dim(-1))
    return nullptr;
  const auto reshapes = [](const Node* view) { return view->as<Reshape>() != nullptr; };
  return std::ranges::all_of(ViewChain(readers[0].value).views, reshapes) ? &layer : nullptr;
}

// Gives the quantised result.
Value store_codes_and_rows(RecomputedNorm& norm, const Values& inputs) {
  Region region = *norm.map->region();
  region.stores.erase(region.stores.begin());
  for (const int value : norm.row_values) region.stores.push_back({value, DType::f32, true});
  const Values results = inputs[0].graph().add(norm.map->with_region(region), inputs);
  norm.inputs = inputs;
  norm.rows.assign(results.begin() + 1, results.end());
  return results[0];
}

int splice_norm(RegionBuilder& builder, const RecomputedNorm& norm, const Dims& shape) {
  const std::vector<Instruction>& code = norm.map->program.code;
  std::vector<int> renamed(code.size());
  for (int index = 0; index < std::ssize(code); ++index) {
    if (!norm.is_needed[index]) continue;
    Instruction at = code[index];
    if (const auto given = std::ranges::find(norm.row_values, index); given != norm.row_values.end()) {
      renamed[index] = builder.add(
          {.op = ScalarOp::row_value, .input = static_cast<int>(given - norm.row_values.begin())});
    } else if (at.op == ScalarOp::load) {
      const Value input = norm.inputs[at.input];
      const Value row = as_repeated_row(input);
      renamed[index] = builder.load(row ? broadcast_to(row, shape) : reshape(input, shape));
    } else {
      for (int& argument : at.args) argument = renamed[argument];
      renamed[index] = builder.add(at);
    }
  }
  return renamed[norm.map->stores[0].value];
}

Values add_norm_to_epilogue(const Node& node, const Values& inputs, const Node& source,
                            const RecomputedNorm& norm) {
  LayerParts layer(node, inputs);
  const Dims& shape = node.output().shape();
  // Each row has one part.
  Region& prologue = layer.op.prologue.emplace(Program(), std::vector<Store>());
  prologue.reduced_axes = {1};
  for (const Value by_row : norm.rows) {
    const int part =
        prologue.program.append({.op = ScalarOp::load, .input = static_cast<int>(prologue.stores.size())});
    prologue.stores.push_back(
        {prologue.program.append({ScalarOp::reduce_sum, DType::f32, {part}}), DType::f32, true});
    layer.prologue_inputs.push_back(reshape(by_row, {shape[0], 1}));
  }

  RegionBuilder builder;
  const int result = layer.splice_epilogue(builder, [&](int index) -> std::optional<int> {
    const Instruction& at = layer.op.epilogue.program.code[index];
    if (at.op != ScalarOp::load) return std::nullopt;
    const bool is_norm = ViewChain(node.inputs[layer.op.anchor_inputs + at.input]).root == source.output();
    return is_norm ? std::optional(splice_norm(builder, norm, shape)) : std::nullopt;
  });
  // The norm's offset joins the layer's.
  const Node& made = *layer.emit(builder.finish(result), layer.op.epilogue.stores)[0].node;
  const Values folded = with_folded_scales(made, made.inputs);
  return folded.empty() ? made.outputs() : folded;
}

}  // namespace

void recompute_norms(Graph& graph, const FusionRules& rules) {
  // A smaller tensor stays in the cache.
  constexpr std::int64_t kFewestElements = 2 << 20;
  constexpr std::int64_t kMostRowValues = 2;
  const Uses uses(graph);
  std::unordered_map<const Node*, RecomputedNorm> norms;
  std::unordered_map<const Node*, const Node*> norm_of_layer;
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (const auto found = norm_of_layer.find(&node); found != norm_of_layer.end())
      return add_norm_to_epilogue(node, inputs, *found->second, norms.at(found->second));
    if (!is_norm_stored_twice(node) || product(node.output().shape()).typical() < kFewestElements) return {};
    const Node* layer = sole_epilogue_of(node, uses);
    if (layer == nullptr || norm_of_layer.contains(layer)) return {};
    RecomputedNorm norm = split_at_row_values(*node.as<Map>());
    const auto is_real = [&](int value) { return norm.map->program.code[value].type == DType::f32; };
    if (norm.row_values.empty() || std::ssize(norm.row_values) > kMostRowValues ||
        !std::ranges::all_of(norm.row_values, is_real))
      return {};
    const std::string kind = fmt::format("norm again {} {}", node.output().type(), layer->inputs[0].dim(1));
    if (!rules.accepts({kind, true, {&node, layer}})) return {};

    const Value codes = store_codes_and_rows(norm, inputs);
    norms.emplace(&node, std::move(norm));
    norm_of_layer[layer] = &node;
    // The float result is left without readers.
    return {graph.add(node.op, inputs)[0], codes};
  });
}

}  // namespace ingot
