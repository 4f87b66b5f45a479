#include "shape/program.h"

#include <algorithm>

namespace ingot {

std::int64_t apply(ShapeOp op, std::int64_t a, std::int64_t b) {
  const auto bits = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
  switch (op) {
    case ShapeOp::add: return static_cast<std::int64_t>(bits(a) + bits(b));
    case ShapeOp::mul: return static_cast<std::int64_t>(bits(a) * bits(b));
    case ShapeOp::floor_div:
      if (b == 0 || b == -1) return apply(ShapeOp::mul, a, b);
      return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    case ShapeOp::min: return std::min(a, b);
    case ShapeOp::max: return std::max(a, b);
    case ShapeOp::broadcast: return a == 1 ? b : a;
    case ShapeOp::equal: return a == b ? 1 : 0;
    case ShapeOp::less: return a < b ? 1 : 0;
    case ShapeOp::constant:
    case ShapeOp::symbol: break;
  }
  return a;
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
