#include "builder/weights/recipes.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/dtype.h"
#include "ir/evaluate.h"
#include "ir/ops/map.h"
#include "ir/ops/sources.h"
#include "ir/ops/stored.h"
#include "ir/ops/views.h"
#include "ir/ops/weight_codes.h"

namespace ingot::builder {
namespace {

using engine::Recipe;
using Kind = engine::RecipeView::Kind;

bool only_converts(const Map& map, DType precision) {
  const std::vector<Instruction>& code = map.program.code;
  if (code.front().op != ScalarOp::load || !code.front().args.empty()) return false;
  return std::all_of(code.begin() + 1, code.end(), [&](const Instruction& instruction) {
    return (instruction.op == ScalarOp::cast && instruction.type == arithmetic_type(map.dtype())) ||
           (instruction.op == ScalarOp::round_to && instruction.storage == precision);
  });
}

bool is_undoable_cast(const Node& node, DType precision) {
  const Map* map = node.as<Map>();
  if (map == nullptr || node.inputs.size() != 1 || !only_converts(*map, precision)) return false;
  const DType from = node.inputs[0].dtype();
  if (from == map->dtype()) return true;
  if (!is_float(from) || !is_float(map->dtype())) return false;
  return size_of(map->dtype()) > size_of(from) || (from == DType::f32 && map->dtype() == precision);
}

engine::RecipeView division_by(Value factor) {
  const Array values = evaluate_constant(factor).dense();
  return {Kind::divide,
          {values.shape[0], values.shape[1]},
          {values.as<float>(), values.as<float>() + values.count()}};
}

struct RecipeSearch {
  DType precision;
  std::unordered_set<Value> seen;
  std::vector<Recipe> found;
};

// `recipe` leads from the weight to `value`. What lies deeper than any packing goes is stored as it is.
void walk(Value value, Recipe recipe, RecipeSearch& search, int depth) {
  constexpr int kDeepest = 64;
  if (depth > kDeepest || !search.seen.insert(value).second) return;
  const Node& node = *value.node;
  if (const auto* constant = node.as<Constant>()) {
    recipe.initializer = constant->initializer;
    if (!recipe.initializer.empty()) search.found.push_back(std::move(recipe));
  } else if (const auto* joined = node.as<Concat>()) {
    const int axis = joined->axis;
    std::int64_t start = 0;
    for (const Value part : node.inputs) {
      const std::int64_t size = part.dim(axis).value();
      Recipe to_part = recipe;
      to_part.views.push_back({Kind::slice, {axis, start, size}});
      walk(part, std::move(to_part), search, depth + 1);
      start += size;
    }
  } else if (node.as<Twins>() != nullptr) {
    for (const Value twin : node.inputs) walk(twin, recipe, search, depth + 1);
  } else if (node.as<Reshape>() != nullptr) {
    recipe.views.push_back({Kind::reshape, values_of(node.inputs[0].shape())});
    walk(node.inputs[0], std::move(recipe), search, depth + 1);
  } else if (const auto* transpose = node.as<Transpose>()) {
    const AxisOrder back = inverse(transpose->order);
    recipe.views.push_back({Kind::transpose, {back.begin(), back.end()}});
    walk(node.inputs[0], std::move(recipe), search, depth + 1);
  } else if (node.as<RoundWeights>() != nullptr) {
    recipe.views.insert(recipe.views.end(), {division_by(node.inputs[2]), division_by(node.inputs[1])});
    walk(node.inputs[0], std::move(recipe), search, depth + 1);
  } else if (node.as<ScaleWeights>() != nullptr && recipe.dtype == search.precision) {
    // The division rounds, but far less than the weight's type has.
    recipe.views.push_back(division_by(node.inputs[1]));
    walk(node.inputs[0], std::move(recipe), search, depth + 1);
  } else if (const auto* shift = node.as<OffsetCodes>()) {
    recipe.views.push_back({Kind::offset, {-shift->offset, static_cast<int>(node.inputs[0].dtype())}});
    walk(node.inputs[0], std::move(recipe), search, depth + 1);
  } else if (const auto* nibbles = node.as<Nibbles>()) {
    recipe.views.push_back({nibbles->packs ? Kind::unpack_nibbles : Kind::pack_nibbles});
    walk(node.inputs[0], std::move(recipe), search, depth + 1);
  } else if (is_undoable_cast(node, search.precision)) {
    walk(node.inputs[0], std::move(recipe), search, depth + 1);
  }
}

}  // namespace

std::set<std::string> quantized_and_shared(const Values& weights) {
  // By initializer: the RoundWeights that it reaches a weight through, or null for a way past them all.
  std::map<std::string, std::set<const Node*>> ways;
  std::set<std::pair<const Node*, const Node*>> seen;
  std::vector<std::pair<const Node*, const Node*>> pending;
  for (const Value weight : weights) pending.emplace_back(weight.node, nullptr);
  while (!pending.empty()) {
    auto [node, way] = pending.back();
    pending.pop_back();
    if (!seen.emplace(node, way).second) continue;
    if (const auto* constant = node->as<Constant>()) ways[constant->initializer].insert(way);
    if (node->as<RoundWeights>() != nullptr) way = node;
    for (const Value input : node->inputs) pending.emplace_back(input.node, way);
  }
  std::set<std::string> shared;
  for (const auto& [name, own] : ways) {
    if (own.size() > 1) shared.insert(name);
  }
  return shared;
}

std::vector<Recipe> recipes_in(Value weight, DType precision) {
  RecipeSearch search{precision};
  walk(weight, {.dtype = weight.dtype(), .shape = values_of(weight.shape())}, search, 0);
  return std::move(search.found);
}

}  // namespace ingot::builder
