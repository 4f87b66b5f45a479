// A quantised file dequantises before every operator. Those that only move or pick elements can work on the
// codes instead.
#include <algorithm>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/map.h"
#include "passes/quantize/codes.h"
#include "passes/quantize/quantization.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// The scale and zero point of a whole tensor.
struct Grid {
  double scale = 1;
  double zero = 0;

  friend bool operator==(const Grid&, const Grid&) = default;
};

std::optional<Grid> grid_of(Value scale, Value zero) {
  const std::optional<double> step = scale ? uniform_value(scale) : std::nullopt;
  const std::optional<double> origin = uniform_value(zero);
  return step > 0 && origin ? std::optional(Grid{*step, *origin}) : std::nullopt;
}

Value quantize_on(Value x, const Grid& grid, DType to, bool exact) {
  const std::optional<Coded> source = as_coded(x);
  if (source && source->codes.dtype() == to && grid_of(source->scale, source->zero) == grid)
    return source->codes;
  return quantize(x, scalar_like(x, grid.scale), scalar_like(x, grid.zero), to, exact);
}

Value dequantize_on(Value codes, const Grid& grid) {
  Graph& graph = codes.graph();
  return dequantize(codes, scalar(graph, DType::f32, grid.scale), scalar(graph, DType::f32, grid.zero));
}

Value quantize_earlier(const Node& node, const Values& inputs, const Uses& uses) {
  const Quantize& op = *node.as<Quantize>();
  const std::optional<Grid> grid = grid_of(inputs[1], inputs[2]);
  if (!grid) return {};
  const Node& source = *inputs[0].node;
  const auto is_private = [&](Value value) { return uses.direct(value).size() == 1; };
  const bool can_pass = source.is(Form::placed) || (is_max_pool(source) && node.inputs[0].node == &source &&
                                                    is_private(source.inputs[0]));
  if (!can_pass || !is_private(node.inputs[0])) return quantize_on(inputs[0], *grid, op.to, op.exact);
  inherit_origins(source);
  Values parts;
  for (const Value part : source.inputs) parts.push_back(quantize_on(part, *grid, op.to, op.exact));
  return node.graph->add(source.op, parts)[0];
}

// The same grid in the other 8-bit type, if its zero point is 0 there: that needs no correction and no fill.
Value without_zero_point(const Values& inputs) {
  const ViewChain chain(inputs[0]);
  const auto* op = producer<Quantize>(chain.root);
  const std::optional<Grid> grid = inputs.size() > 2 ? grid_of(inputs[2], inputs[1]) : std::nullopt;
  if (op == nullptr || !grid) return {};
  const Values& operands = chain.root.node->inputs;
  const std::optional<Grid> made = grid_of(operands[1], operands[2]);
  const bool is_shifted =
      (op->to == DType::i8 && grid->zero == -128) || (op->to == DType::u8 && grid->zero == 128);
  if (!is_shifted || !made || made->zero != grid->zero) return {};
  inherit_origins(*chain.root.node);
  const DType other = op->to == DType::i8 ? DType::u8 : DType::i8;
  return dequantize_on(apply_views(chain, quantize_on(operands[0], {made->scale}, other, op->exact)),
                       {grid->scale});
}

Value dequantize_after_pool(const Node& node, Value input) {
  const std::optional<Coded> coded = as_coded(input);
  const std::optional<Grid> grid = coded ? grid_of(coded->scale, coded->zero) : std::nullopt;
  if (!grid) return {};
  return cast(dequantize_on(node.graph->add(node.op, {coded->codes})[0], *grid), input.dtype());
}

// A table of embeddings stays in its codes.
Value dequantize_after_gather(const Node& node, Values inputs) {
  const Map& map = *node.as<Map>();
  const int table = gathered_input(node);
  if (!ViewChain(inputs[table]).root.is_constant()) return {};
  const std::optional<Coded> coded = as_coded(inputs[table]);
  if (!coded || !coded->scale) return {};
  const auto pick = [&](Value source) {
    inputs[table] = source;
    return node.graph->emit(with_table_type(map, source.dtype()), inputs);
  };
  // An index out of range gives a scale of zero, and so the zero that it must.
  const auto picked = [&](Value parameter) {
    return uniform_value(parameter) == 0 ? scalar_like(parameter, 0) : pick(parameter);
  };
  return cast(dequantize(pick(coded->codes), picked(coded->scale), picked(coded->zero)), map.dtype());
}

}  // namespace

std::optional<int> quantized_input(const Node& node) {
  const auto* map = node.as<Map>();
  if (map == nullptr || node.constant || !map->reduced_axes.empty() ||
      map->program.code.back().op != ScalarOp::saturate)
    return std::nullopt;
  std::optional<int> found;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    if (node.inputs[i].shape() != map->shape) return std::nullopt;
    if (ViewChain(node.inputs[i]).root.is_constant()) continue;
    if (found) return std::nullopt;
    found = i;
  }
  return found;
}

bool is_max_pool(const Node& node) { return node.is(Form::kernel) && node.traits.picks_elements; }

int gathered_input(const Node& node) {
  const auto* map = node.as<Map>();
  if (map == nullptr || !map->reduced_axes.empty()) return -1;
  const std::vector<Instruction>& code = map->program.code;
  const auto loads_table = [&](const Instruction& at) {
    return at.op == ScalarOp::load && at.input == code.back().input;
  };
  const bool gathers =
      !code.back().args.empty() && loads_table(code.back()) && std::ranges::count_if(code, loads_table) == 1;
  return gathers && node.inputs[code.back().input].dtype() == map->dtype() ? code.back().input : -1;
}

Map with_table_type(Map gather, DType type) {
  gather.program.code.back().type = arithmetic_type(type);
  gather.stores.front().dtype = type;
  return gather;
}

void move_quantization(Graph& graph) {
  const auto is_quantized = [](const Node* node) { return node->as<Dequantize>() != nullptr; };
  if (std::ranges::none_of(graph.nodes(), is_quantized)) return;
  // Each round moves a Quantize past one operator.
  constexpr int kRounds = 4;
  for (int round = 0; round < kRounds; ++round) {
    const Uses uses(graph);
    rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
      if (node.constant) return {};
      Value moved;
      if (node.as<Quantize>() != nullptr) moved = quantize_earlier(node, inputs, uses);
      if (node.as<Dequantize>() != nullptr) moved = without_zero_point(inputs);
      if (is_max_pool(node)) moved = dequantize_after_pool(node, inputs[0]);
      if (gathered_input(node) >= 0) moved = dequantize_after_gather(node, inputs);
      return moved ? Values{moved} : Values{};
    });
  }
}

}  // namespace ingot
