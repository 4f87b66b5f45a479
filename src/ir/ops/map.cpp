#include "ir/ops/map.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"

namespace ingot {
namespace {

bool reads_symbols(const Program& program) {
  return std::any_of(program.code.begin(), program.code.end(),
                     [](const Instruction& at) { return !at.size.is_constant(); });
}

void verify(const Program& program, const Dims& shape, std::span<const Value> inputs, DType stored) {
  INGOT_ASSERT(!program.code.empty() && program.code.back().type == arithmetic_type(stored));
  for (const Instruction& at : program.code) {
    if (at.op != ScalarOp::load) continue;
    const Value input = inputs[at.input];
    INGOT_ASSERT(input.shape().size() == shape.size() + at.args.size());
    INGOT_ASSERT(std::equal(shape.begin(), shape.end(), input.shape().begin()));
    INGOT_ASSERT(at.type == arithmetic_type(input.dtype()));
  }
}

}  // namespace

std::string Map::attributes() const {
  const std::string rows = fmt::format("{}={} ", one_per_row ? "reduce" : "rows", bracketed(reduced_axes));
  return fmt::format("{}{} {}{{{}}}{}", dtype, bracketed(shape), reduced_axes.empty() ? "" : rows,
                     to_string(program),
                     also ? fmt::format(" and ${} as {}", also->instruction, also->dtype) : "");
}

std::vector<Type> Map::infer(const Values& inputs) const {
  verify(program, shape, inputs, dtype);
  INGOT_ASSERT(program.has_reduction() != reduced_axes.empty());
  Type type{dtype, shape};
  if (one_per_row) {
    for (const int axis : reduced_axes) type.shape[axis] = 1;
  }
  if (also) return {type, {also->dtype, type.shape}};
  return {type};
}

Arrays Map::evaluate(const Evaluation& evaluation) const {
  if (also) {
    Map earlier(shape, {{program.code.begin(), program.code.begin() + also->instruction + 1}}, also->dtype);
    earlier.reduced_axes = reduced_axes;
    return {evaluate_map(*this, evaluation.inputs, evaluation.symbols),
            evaluate_map(earlier, evaluation.inputs, evaluation.symbols)};
  }
  return {evaluate_map(*this, evaluation.inputs, evaluation.symbols)};
}

bool Map::varies() const { return reads_symbols(program) || !all_constant(shape); }

std::string Fused::attributes() const {
  return fmt::format("{} then {}{{{}}}", anchor->attributes(), dtype, to_string(epilogue));
}

std::vector<Type> Fused::infer(const Values& inputs) const {
  const Dims shape = anchor->infer(Values(inputs.begin(), inputs.begin() + anchor_inputs))[0].shape;
  verify(epilogue, shape, std::span(inputs).subspan(anchor_inputs), dtype);
  return {{dtype, shape}};
}

Arrays Fused::evaluate(const Evaluation& evaluation) const {
  Arrays widened;
  for (int i = 0; i < anchor_inputs; ++i) {
    widened.push_back(evaluation.inputs[i].converted(arithmetic_type(evaluation.inputs[i].dtype)));
  }
  const Array sums = anchor->evaluate({evaluation.node, widened, evaluation.symbols})[0];
  const Map map(evaluation.node.types[0].shape, epilogue, dtype);
  return {evaluate_map(map, std::span(evaluation.inputs).subspan(anchor_inputs), evaluation.symbols, &sums)};
}

bool Fused::varies() const { return anchor->varies() || reads_symbols(epilogue); }

const Op& anchor_of(const Node& node) {
  const auto* fused = node.as<Fused>();
  return fused != nullptr ? *fused->anchor : *node.op;
}

}  // namespace ingot
