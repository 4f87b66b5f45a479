#include "passes/fuse/region_builder.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "ir/build.h"

namespace ingot {

int RegionBuilder::splice(const Program& program, std::span<const Value> inputs,
                          const Inliner& inline_input) {
  std::vector<int> renamed;
  for (Instruction at : program.code) {
    for (int& argument : at.args) argument = renamed[argument];
    if (at.op != ScalarOp::load) {
      renamed.push_back(add(std::move(at)));
      continue;
    }
    const std::optional<int> inlined =
        inline_input && at.args.empty() ? inline_input(inputs[at.input]) : std::nullopt;
    renamed.push_back(inlined ? *inlined : load(inputs[at.input], at.args));
  }
  renamed_ = std::move(renamed);
  return renamed_.back();
}

int RegionBuilder::load(Value input, std::vector<int> indices) {
  const DType type = arithmetic_type(input.dtype());
  if (const std::optional<double> number = uniform_value(input); number && indices.empty()) {
    return add(Instruction::literal(type, *number));
  }
  const auto position = std::find(inputs_.begin(), inputs_.end(), input) - inputs_.begin();
  if (position == std::ssize(inputs_)) inputs_.push_back(input);
  return add({ScalarOp::load, type, std::move(indices), static_cast<int>(position)});
}

int RegionBuilder::add(Instruction instruction) {
  if (const std::optional<int> simpler = simplify(instruction)) return *simpler;
  const auto [found, is_new] =
      known_.emplace(to_string(Program{{instruction}}), static_cast<int>(program_.code.size()));
  if (is_new) program_.append(std::move(instruction));
  return found->second;
}

std::optional<int> RegionBuilder::simplify(const Instruction& instruction) {
  if (instruction.args.size() != 2 || instruction.op == ScalarOp::load || !is_float(instruction.type))
    return std::nullopt;
  if (program_.code[instruction.args[1]].op != ScalarOp::literal) return std::nullopt;
  const int x = instruction.args[0];
  const double number = program_.code[instruction.args[1]].real;
  const auto times = [&](int a, int b) { return add({ScalarOp::mul, instruction.type, {a, b}}); };
  if (instruction.op == ScalarOp::pow && number == 2) return times(x, x);
  if (instruction.op == ScalarOp::pow && number == 3) return times(times(x, x), x);

  int exponent = 0;
  const bool has_exact_inverse = std::abs(std::frexp(number, &exponent)) == 0.5 && std::abs(exponent) < 100;
  if (instruction.op == ScalarOp::div && has_exact_inverse)
    return times(x, add(Instruction::literal(instruction.type, 1 / number)));
  return std::nullopt;
}

RegionBuilder::Built RegionBuilder::finish(std::vector<int> results) {
  const int result = std::ranges::max(results);
  program_.code.resize(result + 1);
  match_activations(program_);
  const std::vector<bool> needed = program_.needed_for(results);

  Built region;
  std::vector<int> renamed(program_.code.size());
  for (int index = 0; index <= result; ++index) {
    if (!needed[index]) continue;
    Instruction at = program_.code[index];
    for (int& argument : at.args) argument = renamed[argument];
    if (at.op == ScalarOp::load) {
      const Value input = inputs_[at.input];
      at.input = static_cast<int>(std::find(region.inputs.begin(), region.inputs.end(), input) -
                                  region.inputs.begin());
      if (at.input == std::ssize(region.inputs)) region.inputs.push_back(input);
    }
    renamed[index] = region.program.append(std::move(at));
  }
  for (const int index : results) region.results.push_back(renamed[index]);
  return region;
}

void drop_final_rounding(Program& program, DType stored) {
  const Instruction& last = program.code.back();
  if (last.op == ScalarOp::round_to && last.storage == stored && last.args[0] == program.result() - 1)
    program.code.pop_back();
}

}  // namespace ingot
