#include "cuda/finish.h"

#include <map>

#include "cuda/tune/contests.h"

namespace ingot::cuda {
namespace {

void keep_winners(plan::Plan& plan, std::span<const Contest> contests, Cubins& cubins) {
  std::map<int, std::int32_t> numbers;  // In the plan's code, by source.
  auto contest = contests.begin();
  const auto settle = [&](plan::Step& step) {
    std::vector<plan::Launch> winners;
    for (; contest != contests.end() && contest->step == &step; ++contest) {
      plan::Launch& launch = winners.emplace_back(contest->winning_launch());
      if (contest->launches.size() > 1) launch.problem = contest->choice->problem;
      const auto [number, is_new] =
          numbers.emplace(cubins.source_number(launch), static_cast<std::int32_t>(plan.code.size()));
      if (is_new) {
        const std::span<const std::byte> bytes = std::as_bytes(std::span(cubins.of(launch)));
        plan.code.emplace_back(bytes.begin(), bytes.end());
        plan.code_keys.push_back(cubins.compiler().key_of(cubins.source(launch)));
      }
      launch.code = number->second;
    }
    step.variants = std::move(winners);
  };
  for (plan::Block& block : plan.blocks) {
    for (plan::Stage& stage : block.stages) {
      for (plan::Step& step : stage.steps) settle(step);
    }
  }
}

}  // namespace

void finish_plan(plan::Plan& plan, const CandidateTable& table, Cubins& cubins,
                 const BackendOptions& options) {
  for (plan::Block& block : plan.blocks) keep_branches_apart(block);
  std::vector<Contest> contests = contests_of(plan, table);
  if (options.forced_candidate) {
    for (Contest& contest : contests) contest.winner = *options.forced_candidate % contest.launches.size();
  } else if (options.earlier != nullptr) {
    follow_plan(contests, cubins, *options.earlier);
  } else {
    time_contests(contests, cubins, plan, options);
  }
  cubins.compile(contests);
  keep_winners(plan, contests, cubins);
}

}  // namespace ingot::cuda
