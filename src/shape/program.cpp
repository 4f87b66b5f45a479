#include "shape/program.h"

#include "shape/program_rules.h"

namespace ingot {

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
