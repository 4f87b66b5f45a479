#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lower/backend.h"
#include "passes/fuse/optional_fusions.h"
#include "passes/quantize/quantization.h"
#include "passes/reasons.h"

namespace ingot {

// Told what a build is doing, from the thread that started it. It may throw, to cancel the build.
using ProgressHook = std::function<void(std::string_view phase, std::size_t done, std::size_t total)>;

struct CompileOptions {
  // f16 or bf16 stores activations and weights in that type wherever it is safe; f32 leaves the model's.
  DType precision = DType::f32;
  // Source nodes, by origin name, that stay in f32 whatever the precision.
  std::vector<std::string> keep_f32;
  std::optional<Quantization> quantization;  // For a float model that is to run in 8 bits.
  ProgressHook progress;
  // Called with the graph after each pass.
  std::function<void(std::string_view pass, const Graph&)> after_pass;
  // Outputs, each with the input that it comes back as.
  std::map<std::string, std::string> states;
  // Hears why caches cannot be appended to in place.
  std::function<void(std::string_view reason)> on_copied_caches;
};

struct Pass {
  std::string_view name;
  std::function<void(Graph&)> run;
};

// In their order. They refer to the arguments.
std::vector<Pass> pipeline(const Backend& backend, const CompileOptions& options, Reasons& reasons,
                           std::vector<plan::Cache>* caches = nullptr);

// Those that follow, whose fusions can lose.
std::vector<Pass> optional_passes(const FusionRules& rules);

struct CompiledPlan {
  plan::Plan plan;
  // One for each of Plan::weight_bytes: evaluate_constant gives its elements, which are stored dense. They
  // belong to the graph, which must outlive them.
  Values weights;
};

// Runs the passes over `graph`, in place, and lowers it.
CompiledPlan compile(Graph& graph, Backend& backend, const CompileOptions& options = {});

}  // namespace ingot
