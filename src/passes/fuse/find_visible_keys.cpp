#include "passes/fuse/find_visible_keys.h"

#include <algorithm>
#include <cmath>

#include "base/visible_keys.h"
#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/ops/map.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

constexpr int kAxisOfKeys = 3;

// A key whose mask is this far below its row's best gets no weight, since scores do not differ by as much.
// The usual fills are beyond it: f16's lowest number, and -1e9.
float out_of_reach(DType scores) { return scores == DType::f16 ? 6e4F : 5e8F; }

VisibleKeys keys_seen_in(std::span<const float> row, float reach) {
  float best = -INFINITY;
  for (const float bias : row) best = std::max(best, bias);
  const auto is_seen = [&](float bias) { return !(bias < best - reach); };
  const auto first = std::ranges::find_if(row, is_seen);
  const auto end = std::find_if(row.rbegin(), row.rend(), is_seen).base();
  return {first - row.begin(), end - row.begin(), std::count(first, end, 0.0F) == end - first};
}

Visibility in_stored_mask(Value mask, float reach) {
  const Array biases = evaluate_constant(mask).converted(DType::f32).dense();
  const auto keys = static_cast<size_t>(biases.shape.back());
  const Array words = Array::allocate(DType::i64, {biases.shape.begin(), biases.shape.end() - 1});
  bool is_always_plain = true;
  for (std::int64_t row = 0; row < words.count(); ++row) {
    const VisibleKeys seen = keys_seen_in({biases.as<float>() + row * keys, keys}, reach);
    words.as<std::int64_t>()[row] = seen.packed();
    is_always_plain = is_always_plain && seen.is_plain;
  }
  return {constant(mask.graph(), words), is_always_plain};
}

// The same as keys_seen_in, as a region.
Value at_run_time(Graph& graph, const RegionBuilder::Built& mask, const Dims& shape, float reach) {
  // Beyond this many scores, a run finds the keys sooner than the reference evaluator does while building.
  constexpr std::int64_t kMostFolded = 1 << 16;
  Value positions = iota(graph, shape.back(), DType::i32);
  if (product(shape).typical() > kMostFolded) positions = graph.emit(AtRunTime(), {positions});

  RegionBuilder builder;
  const auto apply = [&](ScalarOp op, DType type, std::vector<int> args) {
    return builder.add({op, type, std::move(args)});
  };
  const auto number = [&](DType type, double value) {
    return builder.add(Instruction::literal(type, value));
  };
  const auto choose = [&](int condition, int a, int b) {
    return apply(ScalarOp::select, DType::i32, {condition, a, b});
  };
  const int bias = builder.splice(mask.program, mask.inputs);
  const int key = builder.load(broadcast_to(positions, shape));
  const int zero = number(DType::i32, 0);
  const int one = number(DType::i32, 1);

  const int best = apply(ScalarOp::reduce_max, DType::f32, {bias});
  const int lowest_seen = apply(ScalarOp::sub, DType::f32, {best, number(DType::f32, reach)});
  const int is_hidden = apply(ScalarOp::less, DType::boolean, {bias, lowest_seen});
  const int is_zero = apply(ScalarOp::equal, DType::boolean, {bias, number(DType::f32, 0)});
  const int first =
      apply(ScalarOp::reduce_min, DType::i32, {choose(is_hidden, number(DType::i32, INT32_MAX), key)});
  const int end = apply(ScalarOp::reduce_max, DType::i32,
                        {choose(is_hidden, zero, apply(ScalarOp::add, DType::i32, {key, one}))});
  const int unbiased =
      apply(ScalarOp::reduce_sum, DType::i32, {choose(is_hidden, zero, choose(is_zero, one, zero))});
  const int is_plain =
      apply(ScalarOp::equal, DType::boolean, {unbiased, apply(ScalarOp::sub, DType::i32, {end, first})});

  int word = apply(ScalarOp::cast, DType::i64, {is_plain});
  for (const int field : {end, first}) {
    word = apply(ScalarOp::shift_left, DType::i64, {word, number(DType::i64, VisibleKeys::kPositionBits)});
    word = apply(ScalarOp::bit_or, DType::i64, {word, apply(ScalarOp::cast, DType::i64, {field})});
  }
  const RegionBuilder::Built built = builder.finish(word);
  Map map(shape, Region(built.program, {{built.results[0], DType::i64, true}}));
  map.reduced_axes = {kAxisOfKeys};
  return reshape(graph.emit(std::move(map), built.inputs), {shape[0], shape[1], shape[2]});
}

}  // namespace

Visibility find_visible_keys(Graph& graph, RegionBuilder::Built mask, const Type& scores) {
  const float reach = out_of_reach(scores.dtype);
  Dims shape = scores.shape;
  for (int axis = 0; axis < kAxisOfKeys; ++axis) {
    if (std::ranges::any_of(mask.inputs, [&](Value input) { return varies_along(input, axis); })) continue;
    // Its stride is zero, so the element exists even if the axis is empty.
    for (Value& input : mask.inputs) input = slice(input, axis, 0, 1);
    shape[axis] = 1;
  }
  const bool is_stored = mask.program.is_copy() && mask.inputs[0].is_constant() && shape.back() != 0;
  Visibility found =
      is_stored ? in_stored_mask(mask.inputs[0], reach) : Visibility{at_run_time(graph, mask, shape, reach)};
  found.words = graph.emit(Broadcast({scores.shape[0], scores.shape[1], scores.shape[2]}), {found.words});
  return found;
}

}  // namespace ingot
