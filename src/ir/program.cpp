#include "ir/program.h"

#include <algorithm>

#include "base/dtype.h"

namespace ingot {

std::string_view name_of(ScalarOp op) {
  // In the order of the enumeration.
  constexpr std::string_view kNames[] = {
      "load",        "literal",    "size",      "accumulator", "row_value", "cast",    "bitcast",
      "round_to",    "saturate",   "neg",       "abs",         "bit_not",   "floor",   "ceil",
      "round",       "sqrt",       "exp",       "expm1",       "log",       "log1p",   "sin",
      "cos",         "tan",        "asin",      "acos",        "atan",      "sinh",    "cosh",
      "tanh",        "asinh",      "acosh",     "atanh",       "erf",       "sigmoid", "silu",
      "gelu",        "gelu_tanh",  "add",       "sub",         "mul",       "div",     "rem",
      "pow",         "min",        "max",       "bit_and",     "bit_or",    "bit_xor", "shift_left",
      "shift_right", "equal",      "less",      "less_equal",  "select",    "check",   "reduce_sum",
      "reduce_prod", "reduce_max", "reduce_min"};
  static_assert(std::size(kNames) == static_cast<size_t>(ScalarOp::reduce_min) + 1);
  return kNames[static_cast<size_t>(op)];
}

bool is_reduction(ScalarOp op) { return op >= ScalarOp::reduce_sum; }

bool is_costly(ScalarOp op) {
  const bool transcendental = op >= ScalarOp::sqrt && op <= ScalarOp::gelu_tanh;
  return transcendental || op == ScalarOp::div || op == ScalarOp::rem || op == ScalarOp::pow ||
         is_reduction(op);
}

Instruction Instruction::literal(DType type, double value) {
  if (!is_float(type))
    return {.op = ScalarOp::literal, .type = type, .integer = static_cast<std::int64_t>(value)};
  return {
      .op = ScalarOp::literal, .type = type, .real = type == DType::f32 ? static_cast<float>(value) : value};
}

int Program::append(Instruction instruction) {
  code.push_back(std::move(instruction));
  return result();
}

bool Program::is_copy() const { return code.size() == 1 && is_conversion(); }

bool Program::is_conversion() const {
  if (code.empty() || code.size() > 2 || code[0].op != ScalarOp::load || code[0].input != 0) return false;
  return code.size() == 1 || code[1].op == ScalarOp::cast || code[1].op == ScalarOp::round_to;
}

bool Program::has_reduction() const {
  return std::any_of(code.begin(), code.end(), [](const Instruction& at) { return is_reduction(at.op); });
}

bool Program::has_gather() const {
  return std::ranges::any_of(
      code, [](const Instruction& at) { return at.op == ScalarOp::load && !at.args.empty(); });
}

bool Program::has_check() const { return std::ranges::count(code, ScalarOp::check, &Instruction::op) > 0; }

Dims Program::sizes_read() const {
  Dims sizes;
  for (const Instruction& at : code) {
    if (at.op == ScalarOp::size) sizes.push_back(at.size);
  }
  return sizes;
}

int Program::input_count() const {
  int count = 0;
  for (const Instruction& at : code) {
    if (at.op == ScalarOp::load) count = std::max(count, at.input + 1);
  }
  return count;
}

Program Program::with_accumulator_from(int input) const {
  Program program = *this;
  for (Instruction& at : program.code) {
    if (at.op == ScalarOp::accumulator)
      at = {.op = ScalarOp::load, .type = at.type, .input = input + at.input};
  }
  return program;
}

std::optional<Program::Addend> Program::loaded_addend(int accumulator) const {
  const auto is_it = [&](int index) {
    return code[index].op == ScalarOp::accumulator && code[index].input == accumulator;
  };
  const auto reads_it = [&](const Instruction& at) { return std::ranges::any_of(at.args, is_it); };
  const auto reader = std::ranges::find_if(code, reads_it);
  if (std::ranges::count_if(code, reads_it) != 1 || reader->op != ScalarOp::add) return std::nullopt;
  const int term = reader->args[is_it(reader->args[0]) ? 1 : 0];
  if (code[term].op != ScalarOp::load) return std::nullopt;
  return Addend{static_cast<int>(reader - code.begin()), term};
}

std::vector<bool> Program::needed_for(std::span<const int> results) const {
  std::vector<bool> needed(code.size());
  for (const int index : results) needed[index] = true;
  for (int index = result(); index >= 0; --index) {
    if (!needed[index]) continue;
    for (const int argument : code[index].args) needed[argument] = true;
  }
  return needed;
}

Program Program::copy(DType type) { return {{{.op = ScalarOp::load, .type = arithmetic_type(type)}}}; }

std::string to_string(const Program& program) {
  std::string text;
  for (int index = 0; index <= program.result(); ++index) {
    const Instruction& at = program.code[index];
    text += fmt::format("{}${}: {} = ", index > 0 ? "; " : "", index, at.type);
    if (at.op == ScalarOp::literal) {
      text += is_float(at.type) ? fmt::format("{}", at.real) : fmt::format("{}", at.integer);
    } else {
      text += name_of(at.op);
    }
    if (at.op == ScalarOp::load || at.op == ScalarOp::row_value) text += fmt::format(" {}", at.input);
    if (at.op == ScalarOp::accumulator && at.input > 0) text += " second";
    if (at.op == ScalarOp::check) text += fmt::format(" fault={}", at.integer);
    if (at.op == ScalarOp::size) text += fmt::format(" {}", at.size);
    if (at.op == ScalarOp::round_to || at.op == ScalarOp::saturate) text += fmt::format(" {}", at.storage);
    for (const int argument : at.args) text += fmt::format(" ${}", argument);
  }
  return text;
}

}  // namespace ingot
