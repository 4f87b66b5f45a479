// The build-or-load cache. An entry is a whole engine file that is renamed into place and never changed, so
// processes need no lock, and whatever goes wrong with the cache costs only a build.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

#include "api/load.h"
#include "builder/compilation.h"

namespace ingot::builder {

// Where compiled kernels and timings are kept. Empty if there is no cache.
std::filesystem::path kernel_cache_folder();

// Changes with any byte of the images.
std::uint64_t content_hash(const std::vector<Image>& images);
std::uint64_t content_hash(const File& file);

// The engine for that model, content, targets and options; `compile` is called on a miss.
api::Compiler::Result build_or_load(const onnx::Model& model, std::uint64_t content,
                                    const std::vector<api::Target>& targets, const Options& options,
                                    const std::function<Compilation()>& compile);

// Removes the least recently used entries, but never `kept`, until the cache is within its bound.
void bound_cache(const Options& options, const std::filesystem::path& kept = {});

}  // namespace ingot::builder
