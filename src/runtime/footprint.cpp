#include "runtime/footprint.h"

#include <algorithm>

#include "base/limits.h"
#include "base/math.h"
#include "runtime/placement.h"

namespace ingot::runtime {
namespace {

Sizes hinted(const plan::Plan& plan, Sizes plan::SymbolInfo::* hint, std::size_t profile) {
  Sizes symbols;
  symbols.reserve(plan.symbols.size());
  for (const plan::SymbolInfo& symbol : plan.symbols) {
    const Sizes& values = symbol.*hint;
    symbols.push_back(values.empty() ? 1 : values[std::min(profile, values.size() - 1)]);
  }
  return symbols;
}

// A hinted size may be one that the model rejects, and so make a buffer's size negative or absurd.
std::int64_t working_bytes(const plan::Block& block, Integers slots, bool with_scratch) {
  std::vector<Lifetime> lifetimes;
  for (const plan::Buffer& buffer : block.buffers) {
    const bool is_working =
        buffer.kind == plan::Buffer::Kind::temporary || buffer.kind == plan::Buffer::Kind::result;
    if (!is_working || (buffer.scratch && !with_scratch)) continue;
    lifetimes.push_back({std::clamp<std::int64_t>(slots[buffer.bytes], 0, limits::kElements),
                         buffer.first_step, buffer.last_step});
  }
  return place(lifetimes).bytes;
}

}  // namespace

Sizes typical_symbols(const plan::Plan& plan) { return hinted(plan, &plan::SymbolInfo::opt, 0); }

Sizes largest_symbols(const plan::Plan& plan) {
  std::size_t profiles = 1;
  for (const plan::SymbolInfo& symbol : plan.symbols) profiles = std::max(profiles, symbol.max.size());
  Sizes largest = hinted(plan, &plan::SymbolInfo::max, 0);
  for (std::size_t profile = 1; profile < profiles; ++profile) {
    Sizes symbols = hinted(plan, &plan::SymbolInfo::max, profile);
    if (memory_need(plan, symbols).total() > memory_need(plan, largest).total()) largest = std::move(symbols);
  }
  return largest;
}

Sizes all_slots(const plan::Block& block, Integers symbols) {
  Sizes slots(block.shape_program.size());
  evaluate_slots(block.shape_program, 0, slots.size(), symbols, slots);
  return slots;
}

MemoryNeed memory_need(const plan::Plan& plan, Integers symbols) {
  MemoryNeed need;
  for (const std::uint64_t bytes : plan.weight_bytes) {
    need.weights += round_up(static_cast<std::int64_t>(bytes), plan::kAlignment);
  }
  for (const plan::Bytes& code : plan.code) need.code += code.size();
  for (const plan::Block& block : plan.blocks) {
    const Sizes slots = all_slots(block, symbols);
    const std::int64_t all = working_bytes(block, slots, true);
    const std::int64_t activations = std::min(all, working_bytes(block, slots, false));
    need.activations += activations;
    need.scratch += all - activations;
  }
  return need;
}

}  // namespace ingot::runtime
