// The compiler and its cache. These are in libingot, and not in libingot_runtime.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "ingot/engine.h"

namespace ingot {

// Compiles an ONNX model, and loads it on the first of its devices that is here.
INGOT_API Engine build(const std::filesystem::path& model, const Options& options = {});
INGOT_API Engine build(const Bytes& model, const Options& options = {});

// Compiles it straight into a file, which appears whole or not at all.
INGOT_API void build_file(const std::filesystem::path& model, const std::filesystem::path& engine,
                          const Options& options = {});

struct CacheEntry {
  std::filesystem::path path;
  bool is_engine = false;  // Otherwise a compiled kernel or a timing.
  std::size_t bytes = 0;
  std::filesystem::file_time_type last_used;
};

// INGOT_CACHE_DIR, or else `ingot` in the user's cache folder. Empty if there is neither.
INGOT_API std::filesystem::path cache_folder();
// The most recently used first.
INGOT_API std::vector<CacheEntry> cache_entries();
INGOT_API void clear_cache();

}  // namespace ingot
