// New weights for an engine, without tuning it again. This is in libingot, and not in libingot_runtime.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "ingot/engine.h"

namespace ingot {

// The model's initializers, which `refit` can replace.
INGOT_API std::vector<TensorInfo> weights_of(const Engine& engine);

// Replaces the named initializers by host tensors of their shapes, or all the weights by those of another
// model of the same graph. It changes every copy of the engine, and nothing if it fails.
//
// Other threads may run meanwhile. Each run has wholly the old weights or wholly the new, and the old are
// freed once every context has run again. A CUDA graph that the caller has captured gets the new,
// and must not be replayed meanwhile; a refit that would change its kernels is refused.
INGOT_API void refit(Engine& engine, const std::map<std::string, TensorView>& weights);
INGOT_API void refit(Engine& engine, const std::filesystem::path& model);
INGOT_API void refit(Engine& engine, const Bytes& model);

}  // namespace ingot
