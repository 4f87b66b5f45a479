// Shape arithmetic as the runtime sees it: a straight list of integer instructions.
#pragma once

#include <cstdint>
#include <span>

namespace ingot {

// Names the result of the instruction with that index.
using Slot = std::uint32_t;

enum class ShapeOp : std::uint8_t {
  constant,  // a
  symbol,    // The value of symbol a.
  // For the rest, a and b are earlier slots.
  add,
  mul,
  floor_div,  // Zero when b is zero.
  min,
  max,
  broadcast,  // b when a is 1, otherwise a.
  equal,
  less,
  // Arithmetic in floats, for sizes that a model computes in them. A float is held as the bits of a double.
  to_real,  // Of the integer a.
  real_add,
  real_mul,
  real_div,
  to_f32,  // The float a, rounded.
  floor,   // The float a, rounded down to an integer. NaN gives 0.
};

constexpr ShapeOp kLastShapeOp = ShapeOp::floor;

struct ShapeInstruction {
  ShapeOp op = ShapeOp::constant;
  std::int64_t a = 0;
  std::int64_t b = 0;
};

// Addition and multiplication wrap, as they do in an int64 tensor.
std::int64_t apply(ShapeOp op, std::int64_t a, std::int64_t b);

// Fills slots [begin, end). The slots before `begin` must be filled already.
void evaluate_slots(std::span<const ShapeInstruction> program, Slot begin, Slot end,
                    std::span<const std::int64_t> symbols, std::span<std::int64_t> slots);

}  // namespace ingot
