#include "runtime/shapes.h"

#include <algorithm>

#include "base/error.h"

namespace ingot::runtime {
namespace {

// Far beyond any memory, yet sums of many such sizes stay within 64 bits.
constexpr std::int64_t kMostBytes = std::int64_t{1} << 48;

std::string mismatch(const plan::Port& port, Integers shape) {
  return fmt::format("input '{}' has shape {}, but the model takes {}", port.name, bracketed(shape),
                     bracketed(port.shape_text));
}

// What the caller is likely to have done, given the size that the model wants on one axis.
std::string diagnosis(const plan::Block& block, const plan::Port& port, Integers shape, Integers slots,
                      std::size_t axis) {
  const std::int64_t wanted = slots[port.shape[axis]];
  const ShapeInstruction& size = block.shape_program[port.shape[axis]];
  if (size.op == ShapeOp::symbol) {
    for (const plan::Port& other : block.inputs) {
      if (std::count(other.binds.begin(), other.binds.end(), size.a) == 0) continue;
      return fmt::format("axis {} must be {}, as it is in input '{}'", axis, wanted, other.name);
    }
  }
  if (shape.size() == 4 && axis == 1 && shape[3] == wanted) {
    return "the channels come last; transpose it to NCHW, or build with the input format nhwc";
  }
  return fmt::format("axis {} must be {}", axis, wanted);
}

void make_checks(const plan::Stage& stage, Integers slots) {
  for (const plan::Check& check : stage.checks) {
    if (slots[check.holds] != 0) continue;
    Sizes values;
    for (const Slot value : check.values) values.push_back(slots[value]);
    fail(Code::bad_shape, "{}", filled_in(check.message, values));
  }
}

}  // namespace

void check_type(const plan::Port& port, const char* role, DType dtype) {
  if (dtype == port.dtype) return;
  fail(Code::bad_type,
       "{0} '{1}' is {2}, but the model's is {3}; convert it to {3}, or build with that {0} format", role,
       port.name, dtype, port.dtype);
}

void check_rank(const plan::Port& port, Integers shape) {
  if (shape.size() == port.shape.size()) return;
  fail(Code::bad_shape, "{}; {}", mismatch(port, shape),
       shape.size() + 1 == port.shape.size() ? "is the batch axis missing?"
                                             : fmt::format("it must have {} axes", port.shape.size()));
}

void bind_symbols(const plan::Port& port, Integers shape, std::span<std::int64_t> symbols) {
  for (std::size_t axis = 0; axis < port.binds.size(); ++axis) {
    if (port.binds[axis] >= 0) symbols[port.binds[axis]] = shape[axis];
  }
}

Sizes shape_of(const plan::Port& port, Integers slots) {
  Sizes shape;
  shape.reserve(port.shape.size());
  for (const Slot size : port.shape) shape.push_back(slots[size]);
  return shape;
}

bool has_shape(const plan::Port& port, Integers slots, Integers shape) {
  return std::equal(port.shape.begin(), port.shape.end(), shape.begin(), shape.end(),
                    [&](Slot slot, std::int64_t size) { return slots[slot] == size; });
}

std::size_t bytes_of(DType dtype, Integers shape) {
  // Strides multiply the other sizes even where one is zero.
  auto extent = static_cast<std::int64_t>(size_of(dtype));
  bool is_empty = false;
  for (const std::int64_t size : shape) {
    is_empty = is_empty || size == 0;
    if (size < 0 || __builtin_mul_overflow(extent, size == 0 ? 1 : size, &extent) || extent > kMostBytes) {
      fail(Code::bad_shape, "no tensor can have the shape {}", bracketed(shape));
    }
  }
  return is_empty ? 0 : extent;
}

void enter_block(const plan::Block& block, std::span<const Sizes> input_shapes,
                 std::span<std::int64_t> symbols, std::vector<std::int64_t>& slots) {
  for (std::size_t i = 0; i < block.inputs.size(); ++i) {
    check_rank(block.inputs[i], input_shapes[i]);
    bind_symbols(block.inputs[i], input_shapes[i], symbols);
  }
  slots.resize(block.shape_program.size());
  evaluate_slots(block.shape_program, 0, block.stages.front().slots_end, symbols, slots);
  for (std::size_t i = 0; i < block.inputs.size(); ++i) {
    const plan::Port& port = block.inputs[i];
    const Sizes& shape = input_shapes[i];
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == slots[port.shape[axis]]) continue;
      fail(Code::bad_shape, "{}; {}", mismatch(port, shape), diagnosis(block, port, shape, slots, axis));
    }
  }
  make_checks(block.stages.front(), slots);
}

void enter_stage(const plan::Block& block, std::uint32_t stage, Integers symbols,
                 std::span<std::int64_t> slots) {
  evaluate_slots(block.shape_program, block.stages[stage - 1].slots_end, block.stages[stage].slots_end,
                 symbols, slots);
  make_checks(block.stages[stage], slots);
}

bool passes_checks(const plan::Block& block, const plan::Stage& last, Integers slots) {
  const auto holds = [&](const plan::Check& check) { return slots[check.holds] != 0; };
  return std::all_of(block.stages.data(), &last + 1,
                     [&](const plan::Stage& stage) { return std::ranges::all_of(stage.checks, holds); });
}

bool is_known_on_entry(const plan::Block& block, const plan::Port& port) {
  const Slot known = block.stages.front().slots_end;
  return std::all_of(port.shape.begin(), port.shape.end(), [&](Slot slot) { return slot < known; });
}

}  // namespace ingot::runtime
