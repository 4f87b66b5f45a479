// What the kernel families write steps with. Each family offers candidates; the tuner picks among them.
#pragma once

#include <functional>
#include <unordered_map>

#include "cuda/codegen/kernel_builder.h"

namespace ingot::cuda {

// The kernels that may serve a step where a guard holds, the cost model's favourite first.
struct Choice {
  Dim guard = 1;
  std::vector<Kernel> candidates;
  // To be timed at this profile's sizes. Then every candidate must be safe on any data.
  int profile = -1;
  std::string problem;  // With the sources, this identifies the timing.
  DType result = DType::f16;
};

// Until the tuner has run, a step's variants are all its candidates, and Launch::code indexes this table.
struct Candidate {
  int source = 0;
  int choice = 0;
};

struct CandidateTable {
  std::vector<std::string> sources;
  std::vector<Candidate> candidates;
  std::vector<Choice> choices;  // Without their kernels.
  std::unordered_map<std::string, int> source_numbers;
  bool last_ran_backwards = false;
  bool next_runs_backwards = false;
};

struct Emitter {
  const Target& target;
  BlockBuilder& block;
  CandidateTable& table;
  int most_candidates = 1;  // Of a timed choice.
  bool is_tuning = false;
  bool tf32 = false;
  Dim condition = 1;  // Where it is zero, the steps are skipped.

  Emitter only_if(const Dim& holds) const;

  void add_step(std::string name, std::vector<Choice> choices, const Dim& flops = 0) const;
  void add_step(std::string name, Kernel kernel) const;

  // A kernel that walks its tensors the opposite way to the one before starts on what is still in L2. Steps
  // that do not ask run forwards.
  bool choose_backwards() const;
};

// Gives a size's value at one point of the shape space.
using SizeAt = std::function<std::int64_t(const Dim&)>;
// Labelled makers of kernels, the likely fastest first.
struct Option {
  std::string label;
  std::function<Kernel()> make;
};
using Options = std::vector<Option>;

// Covers every value of `extent`, the size on which the best kernel depends: a timed choice around each
// profile's optimum, and the cost model's at sizes away from those. `options_for` gets that size, and the
// values of all others at the nearest profile.
std::vector<Choice> choices_by_size(const Emitter& emitter, const Dim& extent, DType result,
                                    const Dims& problem,
                                    const std::function<Options(std::int64_t, const SizeAt&)>& options_for);

// "conv 3x3 + add + max"
std::string step_name(std::string_view base, const Region* region);

}  // namespace ingot::cuda
