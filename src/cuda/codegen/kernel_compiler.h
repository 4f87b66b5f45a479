#pragma once

#include <filesystem>
#include <string>

#include "cuda/codegen/disk_cache.h"
#include "cuda/nvrtc/pool.h"
#include "cuda/target.h"

namespace ingot::cuda {

// Source to cubin, through NVRTC and a cache. Safe from several threads.
class KernelCompiler {
 public:
  KernelCompiler(Target target, const std::filesystem::path& cache_folder);

  // Covers the compiler, its flags, the headers and the source.
  std::string key_of(const std::string& source) const;
  // `warnings` gets what the compiler said of a kernel that was not cached: spills and serialised wgmma.
  std::string compile(const std::string& source, std::string* warnings = nullptr) const;

 private:
  std::string run_nvrtc(const std::string& source, std::string* warnings) const;

  Target target_;
  DiskCache cache_;
  mutable NvrtcPool pool_;
  std::vector<std::string> flags_;
  std::string environment_;
};

}  // namespace ingot::cuda
