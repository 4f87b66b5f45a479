#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "lower/backend.h"
#include "lower/compile.h"

namespace ingot::cuda {

struct BackendOptions {
  std::string target;  // "sm_90"
  // The GPU on which candidates are timed; with -1, the cost model alone chooses.
  int tuning_device = -1;
  DType precision = DType::f32;
  // 0 times nothing; each level up to 3 tries more candidates.
  int effort = 1;
  // The most device memory that tuning may use; 0 is no bound.
  std::size_t memory_limit = 0;
  // Where cubins and timings are kept between builds; empty keeps none.
  std::filesystem::path cache_folder;
  ProgressHook progress;
  // Products of f32 run on the tensor cores, with operands rounded to TF32.
  bool tf32 = false;
  // A plan of the same graph, whose choices and code are taken over. Nothing is timed then.
  const plan::Plan* earlier = nullptr;
  // For tests: every step takes this one of its candidates, counted round, and nothing is timed.
  std::optional<int> forced_candidate;
};

// Whether an NVRTC for that target can be loaded. If not, `reason` says why and how to get it.
bool compiler_available(std::string* reason = nullptr, const std::string& target = "sm_90");
// Its release: major and minor.
std::pair<int, int> compiler_release(const std::string& target);
// What a newer one would give quantised models on that target, or empty text.
std::string compiler_advice(const std::string& target);

std::unique_ptr<Backend> make_backend(BackendOptions options);

}  // namespace ingot::cuda
