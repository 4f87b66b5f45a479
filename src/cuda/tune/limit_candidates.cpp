// Compiling takes most of a build, so a model of many different layers cannot try every candidate of each.
#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "cuda/tune/contests.h"

namespace ingot::cuda {
namespace {

// The sources that only lesser candidates have, the most promising first. A source promises more the more
// steps can use it, and the higher the cost model ranks it for them.
std::vector<int> optional_sources(const std::vector<Contest>& contests, const CandidateTable& table) {
  std::set<int> needed;
  std::map<int, double> promise;
  for (const Contest& contest : contests) {
    for (int rank = 0; rank < std::ssize(contest.launches); ++rank) {
      const int source = table.candidates[contest.launches[rank].code].source;
      promise[source] += 1.0 / (rank + 1);
      if (rank < kLeadingCandidates) needed.insert(source);
    }
  }
  std::vector<int> sources;
  for (const auto& [source, unused] : promise) {
    if (!needed.contains(source)) sources.push_back(source);
  }
  std::ranges::stable_sort(sources, [&](int a, int b) { return promise.at(a) > promise.at(b); });
  return sources;
}

}  // namespace

void limit_candidates(plan::Plan& plan, const CandidateTable& table, int most_kernels) {
  const std::vector<int> sources = optional_sources(contests_of(plan, table), table);
  if (std::ssize(sources) <= most_kernels) return;
  const std::set<int> dropped(sources.begin() + most_kernels, sources.end());
  const auto is_dropped = [&](const plan::Launch& launch) {
    return dropped.contains(table.candidates[launch.code].source);
  };
  for (plan::Block& block : plan.blocks) {
    for (plan::Stage& stage : block.stages) {
      for (plan::Step& step : stage.steps) std::erase_if(step.variants, is_dropped);
    }
  }
}

}  // namespace ingot::cuda
