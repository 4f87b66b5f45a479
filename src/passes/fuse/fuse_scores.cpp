// Attention computes its masks and biases itself, from what they are made of, so that no tensor with an
// element for each score is stored. One region for all layers with the same mask finds the keys that each
// query can see.

#include "base/visible_keys.h"
#include "ir/build.h"
#include "ir/ops/attention.h"
#include "ir/ops/map.h"
#include "passes/fuse/region_builder.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

constexpr int kQueryAxis = 2;
constexpr int kKeyAxis = 3;

bool varies_along(Value value, int axis) {
  const ViewChain chain(value);
  const std::optional<Layout> layout = chain.apply(Layout::dense(chain.root.shape()));
  return value.dim(axis) != 1 && (!layout || layout->strides[axis] != 0);
}

bool is_quadratic(Value value) { return varies_along(value, kQueryAxis) && varies_along(value, kKeyAxis); }

// Writes one of attention's programs with the Maps that it reads spliced in.
class ScoreSplicer {
 public:
  int splice(const Program& program, std::span<const Value> inputs) {
    return builder.splice(program, inputs, [&](Value input) { return try_inlining(input); });
  }

  RegionBuilder builder;

 private:
  // What is not quadratic is small, and is better loaded than computed for each score.
  std::optional<int> try_inlining(Value input) {
    constexpr size_t kMostInstructions = 96;
    const ViewChain chain(input);
    const Node& node = *chain.root.node;
    const auto* map = node.as<Map>();
    if (map == nullptr || map->program.has_reduction() || (node.constant && !node.generated))
      return std::nullopt;
    if (!node.generated && !is_quadratic(input)) return std::nullopt;
    if (instructions_ + map->program.code.size() > kMostInstructions) return std::nullopt;

    Values sources = node.inputs;
    for (Value& source : sources) {
      const Value viewed = apply_views(chain, source, source.rank() - chain.root.rank());
      if (copies_behind(viewed) > copies_behind(source)) return std::nullopt;
      source = viewed;
    }
    instructions_ += map->program.code.size();
    return splice(map->program, sources);
  }

  size_t instructions_ = 0;
};

// See base/visible_keys.h. `mask` reads `inputs`, which begin with the shape of the scores.
Value visible_keys(Graph& graph, const Program& mask, Values inputs, const Dims& scores) {
  // A key whose mask is this far below its row's best gets no weight: scores do not differ by as much in a
  // model that can run in f16, whose lowest number is a common fill.
  constexpr double kOutOfReach = 6e4;
  // Beyond this many scores, a run finds the keys sooner than the reference evaluator does while building.
  constexpr std::int64_t kMostFolded = 1 << 16;

  Dims shape = scores;
  for (int axis = 0; axis < kKeyAxis; ++axis) {
    if (std::ranges::any_of(inputs, [&](Value input) { return varies_along(input, axis); })) continue;
    // Its stride is zero, so the element exists even if the axis is empty.
    for (Value& input : inputs) input = slice(input, axis, 0, 1);
    shape[axis] = 1;
  }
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
  const int bias = builder.splice(mask, inputs);
  const int key = builder.load(broadcast_to(positions, shape));
  const int zero = number(DType::i32, 0);
  const int one = number(DType::i32, 1);

  const int best = apply(ScalarOp::reduce_max, DType::f32, {bias});
  const int lowest_seen = apply(ScalarOp::sub, DType::f32, {best, number(DType::f32, kOutOfReach)});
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
  map.reduced_axes = {kKeyAxis};
  const Value words = reshape(graph.emit(std::move(map), built.inputs), {shape[0], shape[1], shape[2]});
  return graph.emit(Broadcast({scores[0], scores[1], scores[2]}), {words});
}

RegionBuilder::Built fused(const Program& program, std::span<const Value> inputs) {
  if (program.code.empty()) return {};
  ScoreSplicer splicer;
  return splicer.builder.finish(splicer.splice(program, inputs));
}

Value fuse_attention(Attention op, const Values& inputs) {
  const Value q = inputs[Attention::query];
  const std::span<const Value> extras = std::span(inputs).subspan(op.first_extra());
  const RegionBuilder::Built scores = fused(op.scores, extras);
  const RegionBuilder::Built mask = fused(op.mask, extras);
  op.scores = scores.program;
  op.mask = mask.program;
  for (Instruction& at : op.mask.code) {
    if (at.op == ScalarOp::load) at.input += static_cast<int>(scores.inputs.size());
  }

  Values operands(inputs.begin(), inputs.begin() + Attention::visible);
  op.has_visibility = !mask.program.code.empty();
  if (op.has_visibility) {
    const Dims shape{q.dim(0), q.dim(1), q.dim(2), inputs[Attention::key].dim(2)};
    operands.push_back(visible_keys(q.graph(), mask.program, mask.inputs, shape));
  }
  operands.insert(operands.end(), scores.inputs.begin(), scores.inputs.end());
  operands.insert(operands.end(), mask.inputs.begin(), mask.inputs.end());
  return q.graph().emit(std::move(op), operands);
}

}  // namespace

void fuse_scores(Graph& graph) {
  rewrite(graph, [](const Node& node, const Values& inputs) -> Values {
    const auto* op = node.as<Attention>();
    return op != nullptr && !node.constant ? Values{fuse_attention(*op, inputs)} : Values{};
  });
}

}  // namespace ingot
