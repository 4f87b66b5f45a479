#include <algorithm>

#include "base/dtype.h"
#include "base/text.h"
#include "ir/ops/map.h"
#include "ir/ops/products.h"

namespace ingot {
namespace {

// The same, but that it loads the row values from the inputs that begin at `input`.
Program with_row_values_from(Program program, int input) {
  for (Instruction& at : program.code) {
    if (at.op == ScalarOp::row_value) at = {.op = ScalarOp::load, .type = at.type, .input = input + at.input};
  }
  return program;
}

// A part's columns are neighbours here.
Arrays evaluate_in_parts(Region region, const Sizes& shape, Arrays operands, int part_columns,
                         const Evaluation& evaluation) {
  const Sizes in_parts{shape[0], shape[1] / part_columns, part_columns};
  for (Array& operand : operands) operand = operand.reshaped(in_parts);
  region.reduced_axes = {2};
  Arrays results = evaluate_region(region, in_parts, operands, evaluation);
  for (int i = 0; i < std::ssize(results); ++i) results[i] = results[i].reshaped(evaluation.output_shape(i));
  return results;
}

}  // namespace

int Fused::first_epilogue_input() const {
  return anchor_inputs + (prologue ? prologue->program.input_count() : 0);
}

std::string Fused::attributes() const {
  std::string text = anchor->attributes();
  text += fmt::format("{}then {}", text.empty() ? "" : " ", to_string(epilogue));
  if (rounds_operands) text += " rounds_operands";
  if (pairs_columns) text += " pairs_columns";
  if (part_columns > 0) text += fmt::format(" part_columns={}", part_columns);
  if (prologue) text += " after " + to_string(*prologue);
  return text;
}

std::vector<Type> Fused::infer(const Values& inputs) const {
  Dims shape = anchor->infer(Values(inputs.begin(), inputs.begin() + anchor_inputs))[0].shape;
  if (pairs_columns) shape.back() = floor_div(shape.back(), 2);
  std::vector<Type> types = epilogue.result_types(shape, std::span(inputs).subspan(first_epilogue_input()));
  for (size_t i = 0; i < types.size(); ++i) {
    if (epilogue.stores[i].one_per_row) types[i].shape.back() = floor_div(shape.back(), part_columns);
  }
  return types;
}

Arrays Fused::evaluate(const Evaluation& evaluation) const {
  const std::span<const Array> inputs = evaluation.inputs;
  Arrays widened;
  for (const Array& input : inputs.first(anchor_inputs))
    widened.push_back(input.converted(arithmetic_type(input.dtype)));
  // The anchor takes its result's type from a node.
  Node whole = evaluation.node;
  whole.types[0].dtype = sum_type(widened[0].dtype);
  if (pairs_columns) whole.types[0].shape.back() = 2 * whole.types[0].shape.back();
  const Array sums = anchor->evaluate({whole, widened, evaluation.symbols})[0];
  const Sizes shape = evaluation.output_shape();

  Region region = epilogue;
  Arrays operands(inputs.begin() + first_epilogue_input(), inputs.end());
  region.program = region.program.with_accumulator_from(static_cast<int>(operands.size()));
  operands.push_back(pairs_columns ? sums.sliced(1, 0, shape[1]) : sums);
  if (pairs_columns) operands.push_back(sums.sliced(1, shape[1], shape[1]));
  if (prologue) {
    region.program = with_row_values_from(region.program, static_cast<int>(operands.size()));
    const std::span<const Array> parts = inputs.first(first_epilogue_input()).subspan(anchor_inputs);
    for (Array& by_row : evaluate_region(*prologue, parts[0].shape, parts, evaluation)) {
      by_row.shape[1] = shape[1];
      by_row.strides[1] = 0;
      operands.push_back(by_row);
    }
  }
  return part_columns > 0 ? evaluate_in_parts(region, shape, operands, part_columns, evaluation)
                          : evaluate_region(region, shape, operands, evaluation);
}

Traits Fused::traits() const { return {.order = anchor->traits().order, .is_product = true}; }

Role Fused::role(const Node& node, int operand) const {
  if (operand < anchor_inputs) return anchor->role(node, operand);
  return operand < first_epilogue_input() ? Role::exact : Role::element;
}

std::shared_ptr<const Op> Fused::with_region(const Region& region) const {
  auto fused = std::make_shared<Fused>(*this);
  fused->epilogue = region;
  return fused;
}

}  // namespace ingot
