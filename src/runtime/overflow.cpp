#include "runtime/overflow.h"

#include <optional>

#include "base/error.h"
#include "shape/program_rules.h"

namespace ingot::runtime {
namespace {

using Wide = __int128_t;
using Exact = std::optional<Wide>;  // Nothing where even this is too narrow.

Exact apply_exactly(ShapeOp op, Exact left, Exact right) {
  // A choice between two values multiplies the other by zero.
  if (op == ShapeOp::mul && (left == 0 || right == 0)) return 0;
  if (!left || !right) return std::nullopt;
  const Wide a = *left;
  const Wide b = *right;
  const auto magnitude = [](Wide value) { return value < 0 ? -value : value; };
  constexpr Wide kMost = Wide{1} << 126;
  if (op == ShapeOp::add && magnitude(a + b) >= kMost) return std::nullopt;
  if (op == ShapeOp::mul && magnitude(a) >= kMost / magnitude(b)) return std::nullopt;
  return apply_without_overflow(op, a, b);
}

std::vector<Exact> exact_slots(const plan::Block& block, Slot end, Integers slots) {
  std::vector<Exact> exact(slots.begin(), slots.end());
  for (Slot slot = 0; slot < end; ++slot) {
    const auto [op, a, b] = block.shape_program[slot];
    if (op != ShapeOp::constant && op != ShapeOp::symbol) exact[slot] = apply_exactly(op, exact[a], exact[b]);
  }
  return exact;
}

}  // namespace

bool wraps(const plan::Block& block, std::uint32_t stage, Integers slots) {
  const Slot first = stage == 0 ? 0 : block.stages[stage - 1].slots_end;
  for (Slot slot = first; slot < block.stages[stage].slots_end; ++slot) {
    const auto [op, a, b] = block.shape_program[slot];
    std::int64_t result = 0;
    if (op == ShapeOp::add && __builtin_add_overflow(slots[a], slots[b], &result)) return true;
    if (op == ShapeOp::mul && __builtin_mul_overflow(slots[a], slots[b], &result)) return true;
    if (op == ShapeOp::floor_div && slots[a] == INT64_MIN && slots[b] == -1) return true;
  }
  return false;
}

void refuse_wrapped_sizes(const plan::Block& block, std::uint32_t stage, Integers slots) {
  const std::vector<Exact> exact = exact_slots(block, block.stages[stage].slots_end, slots);
  const auto require = [&](Slot slot, const std::vector<std::string>& nodes = {}) {
    if (exact[slot] == slots[slot]) return;
    fail(Code::bad_shape, "these inputs make a size {} overflow 64 bits; check their shapes and values",
         nodes.empty() ? "inside the model" : "in node '" + nodes.front() + "'");
  };
  for (const plan::Step& step : block.stages[stage].steps) {
    for (const Slot size : step.result_shape) require(size, step.origins);
    require(step.bytes_moved, step.origins);
    for (const plan::Launch& launch : step.variants) {
      require(launch.guard, step.origins);
      if (slots[launch.guard] == 0) continue;
      for (const Slot size : launch.sizes) require(size, step.origins);
      for (const plan::Address& address : launch.addresses) require(address.byte_offset, step.origins);
    }
  }
  for (const plan::Check& check : block.stages[stage].checks) require(check.holds);
  for (const plan::Buffer& buffer : block.buffers) {
    if (buffer.stage == stage) require(buffer.bytes);
  }
}

}  // namespace ingot::runtime
