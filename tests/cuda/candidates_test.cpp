#include <gtest/gtest.h>

#include <vector>

#include "cuda/tune/contests.h"

namespace ingot::cuda {
namespace {

using SourcesOfSteps = std::vector<std::vector<int>>;

SourcesOfSteps after_limit(const SourcesOfSteps& given, int most_kernels) {
  plan::Plan plan;
  CandidateTable table;
  std::vector<plan::Step>& steps = plan.blocks.emplace_back().stages.emplace_back().steps;
  for (const std::vector<int>& sources : given) {
    plan::Step& step = steps.emplace_back();
    for (const int source : sources) {
      step.variants.emplace_back().code = static_cast<int>(table.candidates.size());
      table.candidates.push_back({source, static_cast<int>(table.choices.size())});
    }
    table.choices.emplace_back();
  }

  limit_candidates(plan, table, most_kernels);

  SourcesOfSteps left;
  for (const plan::Step& step : steps) {
    left.emplace_back();
    for (const plan::Launch& launch : step.variants)
      left.back().push_back(table.candidates[launch.code].source);
  }
  return left;
}

TEST(LimitCandidates, KeepsTheLeadingOnesAndWhatTheyCompileAnyway) {
  EXPECT_EQ(after_limit({{0, 1, 2, 3, 8, 4}, {4, 5}}, 0), (SourcesOfSteps{{0, 1, 2, 3, 4}, {4, 5}}));
}

TEST(LimitCandidates, PrefersWhatMoreStepsCanUseAndThenWhatRanksHigher) {
  const SourcesOfSteps all = {{0, 1, 2, 3, 6, 5, 4}, {0, 1, 2, 3, 4}};
  EXPECT_EQ(after_limit(all, 1), (SourcesOfSteps{{0, 1, 2, 3, 4}, {0, 1, 2, 3, 4}}));
  EXPECT_EQ(after_limit(all, 2), (SourcesOfSteps{{0, 1, 2, 3, 6, 4}, {0, 1, 2, 3, 4}}));
  EXPECT_EQ(after_limit(all, 3), all);
}

}  // namespace
}  // namespace ingot::cuda
