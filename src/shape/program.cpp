#include "shape/program.h"

#include <bit>
#include <cmath>

#include "shape/program_rules.h"

namespace ingot {

std::int64_t apply_to_reals(ShapeOp op, std::int64_t a, std::int64_t b) {
  constexpr double kBeyondAnySize = 0x1p62;
  const auto bits = [](double real) { return std::bit_cast<std::int64_t>(real); };
  const auto x = std::bit_cast<double>(a);
  const auto y = std::bit_cast<double>(b);
  switch (op) {
    case ShapeOp::to_real: return bits(static_cast<double>(a));
    case ShapeOp::real_add: return bits(x + y);
    case ShapeOp::real_mul: return bits(x * y);
    case ShapeOp::real_div: return bits(x / y);
    case ShapeOp::to_f32: return bits(static_cast<float>(x));
    default:
      return std::isnan(x)
                 ? 0
                 : static_cast<std::int64_t>(std::clamp(std::floor(x), -kBeyondAnySize, kBeyondAnySize));
  }
}

std::int64_t apply(ShapeOp op, std::int64_t a, std::int64_t b) {
  const auto bits = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
  if (op == ShapeOp::add) return static_cast<std::int64_t>(bits(a) + bits(b));
  const bool negates = op == ShapeOp::floor_div && b == -1;
  if (op == ShapeOp::mul || negates) return static_cast<std::int64_t>(bits(a) * bits(b));
  return apply_without_overflow(op, a, b);
}

void evaluate_slots(std::span<const ShapeInstruction> program, Slot begin, Slot end,
                    std::span<const std::int64_t> symbols, std::span<std::int64_t> slots) {
  for (Slot slot = begin; slot < end; ++slot) {
    const ShapeInstruction& instruction = program[slot];
    if (instruction.op == ShapeOp::constant) {
      slots[slot] = instruction.a;
    } else if (instruction.op == ShapeOp::symbol) {
      slots[slot] = symbols[instruction.a];
    } else {
      slots[slot] = apply(instruction.op, slots[instruction.a], slots[instruction.b]);
    }
  }
}

}  // namespace ingot
