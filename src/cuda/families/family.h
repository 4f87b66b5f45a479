// What the GPU's kernel families are made of. cuda/backend.cpp lists them.
#pragma once

#include "cuda/families/emitter.h"
#include "ir/ops/map.h"

namespace ingot::cuda {

// What a build is for.
struct Setting {
  const Target& target;
  DType precision;  // The 16-bit type that f32 operands may become; otherwise f32.
};

struct Family : KernelFamily {
  bool (*accepts)(const Node& node, const Setting& setting);
  void (*emit)(const Emitter& emitter, const Task& task);
  bool has_tf32 = false;  // Its f32 products can run on the tensor cores.
};

// For Family::accepts.
template <class T>
bool is_a(const Node& node, const Setting& /*setting*/) {
  return anchor_as<T>(node) != nullptr;
}

// TMA and cp.async move chunks of this many bytes.
constexpr int kChunkBytes = 16;
// Whether `axis` is contiguous, and all else keeps its rows aligned to a chunk.
bool has_aligned_rows(const Operand& operand, int axis);

// Other families use regions for their own copies.
void emit_region(const Emitter& emitter, const Map& map, std::span<const Operand> inputs,
                 std::span<const Operand> outputs, std::optional<StoreShift> shift = std::nullopt);

}  // namespace ingot::cuda
