#include "ir/region.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"

namespace ingot {

void Region::replace_program(Program replacement) {
  INGOT_ASSERT(stores.size() == 1);
  program = std::move(replacement);
  stores.front().value = program.result();
}

std::vector<int> Region::stored_values() const {
  std::vector<int> values;
  for (const Store& store : stores) values.push_back(store.value);
  return values;
}

std::vector<int> Region::inputs_by_row() const {
  std::vector<bool> is_needed(program.code.size());
  for (const Store& store : stores) is_needed[store.value] = is_needed[store.value] || store.one_per_row;
  std::vector<int> inputs;
  for (int index = program.result(); index >= 0; --index) {
    const Instruction& at = program.code[index];
    if (!is_needed[index] || is_reduction(at.op)) continue;
    if (at.op == ScalarOp::load) inputs.push_back(at.input);
    for (const int argument : at.args) is_needed[argument] = true;
  }
  return inputs;
}

std::vector<Type> Region::result_types(const Dims& shape, std::span<const Value> inputs) const {
  INGOT_ASSERT(program.has_reduction() != reduced_axes.empty());
  for (const Instruction& at : program.code) {
    if (at.op != ScalarOp::load) continue;
    const Value input = inputs[at.input];
    INGOT_ASSERT(input.shape().size() == shape.size() + at.args.size());
    INGOT_ASSERT(std::equal(shape.begin(), shape.end(), input.shape().begin()));
    INGOT_ASSERT(at.type == arithmetic_type(input.dtype()));
  }
  INGOT_ASSERT(std::ranges::count(stores, program.result(), &Store::value) > 0);

  std::vector<Type> types;
  for (const Store& store : stores) {
    INGOT_ASSERT(program.code.at(store.value).type == arithmetic_type(store.dtype));
    Type& type = types.emplace_back(Type{store.dtype, shape});
    if (!store.one_per_row) continue;
    for (const int axis : reduced_axes) type.shape[axis] = 1;
  }
  return types;
}

std::string to_string(const Region& region) {
  std::string text =
      region.reduced_axes.empty() ? "" : fmt::format("rows={} ", bracketed(region.reduced_axes));
  text += "{" + to_string(region.program) + "}";
  for (const Store& store : region.stores)
    text += fmt::format(" store ${} as {}{}", store.value, store.dtype, store.one_per_row ? " per row" : "");
  return text;
}

}  // namespace ingot
