#include <algorithm>
#include <list>
#include <map>

#include "cuda/tune/contests.h"

namespace ingot::cuda {
namespace {

// Other weights may fuse otherwise, so a contest takes the first winner still left that was chosen for its
// problem and is among its candidates.
void take_winners(std::span<Contest> contests, const plan::Plan& earlier) {
  std::map<std::string, std::list<const plan::Launch*>> winners;
  for (const plan::Block& block : earlier.blocks) {
    for (const plan::Stage& stage : block.stages) {
      for (const plan::Step& step : stage.steps) {
        for (const plan::Launch& launch : step.variants) winners[launch.problem].push_back(&launch);
      }
    }
  }
  for (Contest& contest : contests) {
    if (contest.launches.size() == 1) continue;
    std::list<const plan::Launch*>& left = winners[contest.choice->problem];
    for (auto winner = left.begin(); winner != left.end(); ++winner) {
      const auto found = std::ranges::find(contest.launches, (*winner)->kernel, &plan::Launch::kernel);
      if (found == contest.launches.end()) continue;
      contest.winner = found - contest.launches.begin();
      left.erase(winner);
      break;
    }
  }
}

}  // namespace

void follow_plan(std::span<Contest> contests, Cubins& cubins, const plan::Plan& earlier) {
  take_winners(contests, earlier);
  for (const Contest& contest : contests) {
    const plan::Launch& launch = contest.winning_launch();
    const auto found = std::ranges::find(earlier.code_keys, cubins.compiler().key_of(cubins.source(launch)));
    if (found == earlier.code_keys.end()) continue;
    const plan::Bytes& code = earlier.code.at(found - earlier.code_keys.begin());
    cubins.of(launch).assign(reinterpret_cast<const char*>(code.data()), code.size());
  }
}

}  // namespace ingot::cuda
