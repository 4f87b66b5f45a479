#include <algorithm>
#include <deque>
#include <map>

#include "cuda/codegen/disk_cache.h"
#include "cuda/tune/contests.h"

namespace ingot::cuda {
namespace {

// "conv 3x3", without its epilogue.
std::string kind_of(const plan::Step& step) { return step.name.substr(0, step.name.find(" + ")); }

// Other weights may fuse otherwise, so steps are paired by their kind and their place among those of that
// kind.
void take_winners(std::span<Contest> contests, const plan::Plan& earlier) {
  std::map<std::string, std::deque<const plan::Step*>> steps;
  for (const plan::Block& block : earlier.blocks) {
    for (const plan::Stage& stage : block.stages) {
      for (const plan::Step& step : stage.steps) steps[kind_of(step)].push_back(&step);
    }
  }
  for (auto contest = contests.begin(); contest != contests.end();) {
    const plan::Step* step = contest->step;
    std::deque<const plan::Step*>& alike = steps[kind_of(*step)];
    for (size_t i = 0; contest != contests.end() && contest->step == step; ++i, ++contest) {
      if (alike.empty() || i >= alike.front()->variants.size()) continue;
      const auto found =
          std::ranges::find(contest->launches, alike.front()->variants[i].kernel, &plan::Launch::kernel);
      if (found != contest->launches.end()) contest->winner = found - contest->launches.begin();
    }
    if (!alike.empty()) alike.pop_front();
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
