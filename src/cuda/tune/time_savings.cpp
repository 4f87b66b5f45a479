// Times a plan that has some fusions against one that has their parts. Most of their steps are the same, and
// cancel.
#include <map>

#include "base/text.h"
#include "cuda/tune/contests.h"
#include "cuda/tune/tuning_device.h"

namespace ingot::cuda {
namespace {

// The contests that decide the steps at the first profile, by what each step is.
std::multimap<std::string, Contest> deciding_contests(const plan::Plan& plan, const CandidateTable& table,
                                                      const Cubins& cubins) {
  std::multimap<std::string, Contest> deciding;
  const plan::Block* block = nullptr;
  const plan::Step* decided = nullptr;
  std::vector<std::int64_t> slots;
  for (const Contest& contest : contests_of(plan, table)) {
    if (contest.block != block) slots = slots_at(plan, *contest.block, 0);
    block = contest.block;
    if (contest.step == decided || slots[contest.launches[0].guard] == 0) continue;
    decided = contest.step;
    deciding.emplace(
        fmt::format("{} {}", cubins.source_number(contest.launches[0]), join(contest.step->origins)),
        contest);
  }
  return deciding;
}

}  // namespace

std::optional<std::vector<StepTime>> time_savings(const plan::Plan& parts, const plan::Plan& fused,
                                                  const CandidateTable& table, Cubins& cubins,
                                                  const BackendOptions& options) {
  const auto of_parts = deciding_contests(parts, table, cubins);
  const auto of_fused = deciding_contests(fused, table, cubins);
  std::vector<Contest> contests;
  const auto add_those_missing_from = [&](const auto& own, const auto& others) {
    for (const auto& [key, contest] : own) {
      if (!others.contains(key)) contests.push_back(contest);
    }
  };
  add_those_missing_from(of_parts, of_fused);
  const size_t first_fused = contests.size();
  add_those_missing_from(of_fused, of_parts);

  // Both plans have the same symbols, and each contest knows its own block.
  const std::optional<std::vector<double>> seconds = time_best(contests, cubins, parts, options);
  if (!seconds) return std::nullopt;
  std::vector<StepTime> savings;
  for (size_t i = 0; i < contests.size(); ++i)
    savings.push_back({contests[i].step->origins, i < first_fused ? (*seconds)[i] : -(*seconds)[i]});
  return savings;
}

}  // namespace ingot::cuda
