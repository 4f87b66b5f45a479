// The choices that a plan still has open, and the code of their candidates.
#pragma once

#include <map>
#include <optional>

#include "cuda/backend.h"
#include "cuda/codegen/kernel_compiler.h"
#include "cuda/families/emitter.h"

namespace ingot::cuda {

// The candidates of one choice, as the variants of a step.
struct Contest {
  const plan::Block* block = nullptr;
  const plan::Stage* stage = nullptr;
  const plan::Step* step = nullptr;
  const Choice* choice = nullptr;
  std::span<const plan::Launch> launches;
  size_t winner = 0;  // The cost model's best comes first.

  const plan::Launch& winning_launch() const { return launches[winner]; }
};

// In the order of the plan's steps.
std::vector<Contest> contests_of(const plan::Plan& plan, const CandidateTable& table);

// This many of the cost model's best are timed in every build that tunes, and in a trial no others.
constexpr int kLeadingCandidates = 4;

// Drops lesser candidates, until those that stay need at most `most_kernels` that the leading ones do not.
void limit_candidates(plan::Plan& plan, const CandidateTable& table, int most_kernels);

// Candidates with the same source share a cubin, which is compiled when it is first needed.
class Cubins {
 public:
  Cubins(const CandidateTable& table, const Target& target, const BackendOptions& options);

  const KernelCompiler& compiler() const { return compiler_; }
  int source_number(const plan::Launch& launch) const { return table_.candidates[launch.code].source; }
  const std::string& source(const plan::Launch& launch) const {
    return table_.sources[source_number(launch)];
  }
  // Empty until it is compiled.
  std::string& of(const plan::Launch& launch) { return cubins_[source_number(launch)]; }

  // Every winner so far, and `others` along with them, in parallel.
  void compile(std::span<const Contest> contests, std::span<const plan::Launch* const> others = {});

 private:
  const CandidateTable& table_;
  const BackendOptions& options_;
  KernelCompiler compiler_;
  std::map<int, std::string> cubins_;  // By source.
};

// Finds the winners by timing them, or by the timings that the cache has.
void time_contests(std::span<Contest> contests, Cubins& cubins, const plan::Plan& plan,
                   const BackendOptions& options);

// The seconds of each one's best candidate, at the first profile; nothing if one cannot be timed.
std::optional<std::vector<double>> time_best(std::span<Contest> contests, Cubins& cubins,
                                             const plan::Plan& plan, const BackendOptions& options);

// See Backend::time_run.
std::optional<double> time_run(const plan::Plan& plan, const CandidateTable& table, Cubins& cubins,
                               const BackendOptions& options);

// See Backend::time_savings.
std::optional<std::vector<StepTime>> time_savings(const plan::Plan& parts, const plan::Plan& fused,
                                                  const CandidateTable& table, Cubins& cubins,
                                                  const BackendOptions& options);

// Takes the winners, and their code, from a plan for the same graph.
void follow_plan(std::span<Contest> contests, Cubins& cubins, const plan::Plan& earlier);

// INGOT_CUDA_LOG lists any of: source, warnings, timings.
bool is_logging(std::string_view topic);

}  // namespace ingot::cuda
