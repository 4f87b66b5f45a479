// Attention computes its masks and biases itself, from what they are made of, so that no tensor with an
// element for each score is stored. One region for all layers with the same mask finds the keys that each
// query can see.

#include "ir/build.h"
#include "ir/ops/attention.h"
#include "ir/ops/map.h"
#include "passes/fuse/find_visible_keys.h"
#include "passes/fuse/region_builder.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

constexpr int kQueryAxis = 2;
constexpr int kKeyAxis = 3;

bool is_quadratic(Value value) { return varies_along(value, kQueryAxis) && varies_along(value, kKeyAxis); }

// A stored table with its keys side by side, as kernels read them.
Value with_keys_innermost(Value table) {
  const ViewChain chain(table);
  const std::optional<Layout> layout = chain.apply(Layout::dense(chain.root.shape()));
  if (!chain.root.is_constant() || chain.root.node->generated || !layout || table.rank() != kKeyAxis + 1 ||
      layout->strides[kKeyAxis] == 0 || layout->strides[kKeyAxis] == 1)
    return table;
  Layout distinct = *layout;
  for (int axis = 0; axis < table.rank(); ++axis) {
    if (distinct.strides[axis] == 0) distinct.shape[axis] = 1;
  }
  Value once = table;
  for (int axis = 0; axis < table.rank(); ++axis) once = slice(once, axis, 0, distinct.shape[axis]);
  if (!once.is_constant()) return table;
  // A plain copy would be dropped as an identity.
  const Value keys = coordinate(table.graph(), once.shape(), kKeyAxis);
  return broadcast_to(gather(once, {0, 1, kQueryAxis, keys}, once.shape()), table.shape());
}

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

RegionBuilder::Built fused(const Program& program, std::span<const Value> inputs) {
  if (program.code.empty()) return {};
  ScoreSplicer splicer;
  return splicer.builder.finish(splicer.splice(program, inputs));
}

// By a mask's program and inputs, since the layers of a model share theirs.
using KnownMasks = std::map<std::string, Visibility>;

std::string key_of_mask(const RegionBuilder::Built& mask, const Type& scores) {
  std::string key = to_string(mask.program) + to_string(scores);
  for (const Value input : mask.inputs) key += fmt::format(" {}.{}", input.node->id, input.index);
  return key;
}

Value fuse_attention(Attention op, const Values& inputs, KnownMasks& known) {
  const Value q = inputs[Attention::query];
  const std::span<const Value> extras = std::span(inputs).subspan(op.first_extra());
  const RegionBuilder::Built scores = fused(op.scores, extras);
  RegionBuilder::Built mask = fused(op.mask, extras);

  Values operands(inputs.begin(), inputs.begin() + Attention::visible);
  const Value factors = op.codes ? inputs[op.factors()] : Value();
  op.has_visibility = !mask.program.code.empty();
  if (op.has_visibility) {
    const Type type{q.dtype(), {q.dim(0), q.dim(1), q.dim(2), inputs[Attention::key].dim(2)}};
    Visibility& visibility = known[key_of_mask(mask, type)];
    if (!visibility.words) visibility = find_visible_keys(q.graph(), mask, type);
    operands.push_back(visibility.words);
    if (visibility.is_always_plain) mask = {};
  }

  if (factors) operands.push_back(factors);

  op.scores = scores.program;
  op.mask = mask.program;
  for (Instruction& at : op.mask.code) {
    if (at.op == ScalarOp::load) at.input += static_cast<int>(scores.inputs.size());
  }
  for (const Value input : scores.inputs) operands.push_back(with_keys_innermost(input));
  operands.insert(operands.end(), mask.inputs.begin(), mask.inputs.end());
  return q.graph().emit(std::move(op), operands);
}

}  // namespace

void fuse_scores(Graph& graph) {
  KnownMasks known;
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    const auto* op = node.as<Attention>();
    return op != nullptr && !node.constant ? Values{fuse_attention(*op, inputs, known)} : Values{};
  });
}

}  // namespace ingot
