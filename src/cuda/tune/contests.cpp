#include "cuda/tune/contests.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <set>
#include <thread>

#include "base/parallel.h"

namespace ingot::cuda {

std::vector<Contest> contests_of(const plan::Plan& plan, const CandidateTable& table) {
  const auto choice_of = [&](const plan::Launch& launch) { return table.candidates[launch.code].choice; };
  std::vector<Contest> contests;
  const auto add_step = [&](const plan::Block& block, const plan::Stage& stage, const plan::Step& step) {
    for (auto first = step.variants.begin(); first != step.variants.end();) {
      const int choice = choice_of(*first);
      const auto end = std::find_if(first, step.variants.end(),
                                    [&](const plan::Launch& at) { return choice_of(at) != choice; });
      contests.push_back({&block, &stage, &step, &table.choices[choice], {first, end}});
      first = end;
    }
  };
  for (const plan::Block& block : plan.blocks) {
    for (const plan::Stage& stage : block.stages) {
      for (const plan::Step& step : stage.steps) add_step(block, stage, step);
    }
  }
  return contests;
}

Cubins::Cubins(const CandidateTable& table, const Target& target, const BackendOptions& options)
    : table_(table), options_(options), compiler_(target, options.cache_folder) {}

void Cubins::compile(std::span<const Contest> contests, std::span<const plan::Launch* const> others) {
  std::set<int> sources;
  for (const Contest& contest : contests) sources.insert(source_number(contest.winning_launch()));
  for (const plan::Launch* launch : others) sources.insert(source_number(*launch));
  std::erase_if(sources, [&](int source) { return !cubins_[source].empty(); });

  const std::vector<int> queue(sources.begin(), sources.end());
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<size_t> done = 0;
  run_in_parallel(queue.size(), [&](size_t i) {
    if (options_.progress && std::this_thread::get_id() == caller)
      options_.progress("compiling kernels", done, queue.size());
    const std::string& source = table_.sources[queue[i]];
    std::string warnings;
    cubins_.at(queue[i]) = compiler_.compile(source, &warnings);
    if (is_logging("source")) fmt::print(stderr, "// {}\n{}", compiler_.key_of(source), source);
    if (is_logging("warnings") && !warnings.empty())
      fmt::print(stderr, "{}{}", source.substr(source.rfind("void entry")), warnings);
    ++done;
  });
}

bool is_logging(std::string_view topic) {
  const char* topics = std::getenv("INGOT_CUDA_LOG");
  return topics != nullptr && std::string_view(topics).find(topic) != std::string_view::npos;
}

}  // namespace ingot::cuda
