#include "cuda/compile/finish.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <set>
#include <thread>

#include "base/parallel.h"
#include "cuda/compile/nvrtc.h"
#include "cuda/compile/tuner.h"

namespace ingot::cuda {
namespace {

// The candidates of one choice, as the variants of a step.
struct Contest {
  const plan::Block* block = nullptr;
  const Choice* choice = nullptr;
  std::string_view step;
  std::span<const plan::Launch> launches;
  std::string key;  // Empty if it is not timed.
  size_t winner = 0;
};

class Finisher {
 public:
  Finisher(plan::Plan& plan, const CandidateTable& table, const Target& target, const BackendOptions& options)
      : plan_(plan),
        table_(table),
        options_(options),
        compiler_(target, options.cache_folder),
        timings_(options.cache_folder, "timings"),
        cubins_(table.sources.size()) {}

  void run() {
    for_each_step([&](const plan::Block& block, plan::Step& step) { find_contests(block, step); });
    const std::vector<Contest*> open = recall_timings();
    std::set<int> sources;
    for (const Contest* contest : open) {
      for (const plan::Launch& launch : contest->launches) sources.insert(source_of(launch));
    }
    for (const Contest& contest : contests_) sources.insert(source_of(contest.launches[contest.winner]));
    compile(sources);
    if (!open.empty()) time(open);
    keep_winners();
    for (plan::Block& block : plan_.blocks) keep_branches_apart(block);
  }

 private:
  int source_of(const plan::Launch& launch) const { return table_.candidates[launch.code].source; }
  int choice_of(const plan::Launch& launch) const { return table_.candidates[launch.code].choice; }

  void report(std::string_view phase, size_t done, size_t total) const {
    if (options_.progress) options_.progress(phase, done, total);
  }

  void for_each_step(const std::function<void(const plan::Block&, plan::Step&)>& visit) {
    for (plan::Block& block : plan_.blocks) {
      for (plan::Stage& stage : block.stages) {
        for (plan::Step& step : stage.steps) visit(block, step);
      }
    }
  }

  void find_contests(const plan::Block& block, const plan::Step& step) {
    for (auto first = step.variants.begin(); first != step.variants.end();) {
      const auto end = std::find_if(first, step.variants.end(), [&](const plan::Launch& at) {
        return choice_of(at) != choice_of(*first);
      });
      Contest& contest = contests_.emplace_back(
          Contest{&block, &table_.choices[choice_of(*first)], step.name, {first, end}});
      first = end;
      if (options_.forced_candidate) {
        contest.winner = *options_.forced_candidate % contest.launches.size();
      } else if (contest.launches.size() > 1) {
        std::string description = tuning_device_name(options_) + contest.choice->problem;
        for (const plan::Launch& launch : contest.launches)
          description += launch.kernel + compiler_.key_of(table_.sources[source_of(launch)]);
        contest.key = digest(description);
      }
    }
  }

  // Returns one contest for each distinct problem that was not timed before.
  std::vector<Contest*> recall_timings() {
    std::set<std::string> seen;
    std::vector<Contest*> open;
    for (Contest& contest : contests_) {
      if (contest.key.empty()) continue;
      if (const std::optional<std::string> known = timings_.find(contest.key)) {
        contest.winner = std::stoul(*known) % contest.launches.size();
      } else if (seen.insert(contest.key).second) {
        open.push_back(&contest);
      }
    }
    return open;
  }

  void compile(const std::set<int>& sources) {
    const std::vector<int> queue(sources.begin(), sources.end());
    const std::thread::id caller = std::this_thread::get_id();
    std::atomic<size_t> done = 0;
    run_in_parallel(queue.size(), [&](size_t i) {
      if (std::this_thread::get_id() == caller) report("compiling kernels", done, queue.size());
      const std::string& source = table_.sources[queue[i]];
      std::string warnings;
      cubins_[queue[i]] = compiler_.compile(source, &warnings);
      if (is_logging("source")) fmt::print(stderr, "// {}\n{}", compiler_.key_of(source), source);
      if (is_logging("warnings") && !warnings.empty())
        fmt::print(stderr, "{}{}", source.substr(source.rfind("void entry")), warnings);
      ++done;
    });
  }

  void time(const std::vector<Contest*>& open) {
    Tuner tuner(options_, compiler_.compile("#include \"tuning.cuh\"\n"));
    std::map<std::string, size_t> winners;
    for (Contest* contest : open) {
      report("timing kernels", winners.size(), open.size());
      std::vector<Entrant> entrants;
      for (const plan::Launch& launch : contest->launches)
        entrants.push_back({&launch, &cubins_[source_of(launch)]});
      const std::vector<double> seconds = tuner.time(plan_, *contest->block, *contest->choice, entrants);
      const size_t winner = std::min_element(seconds.begin(), seconds.end()) - seconds.begin();
      winners[contest->key] = winner;
      // What the memory limit kept from being timed may be timed by a later build.
      if (!seconds.empty()) timings_.keep(contest->key, std::to_string(winner));
      for (size_t i = 0; is_logging("timings") && i < seconds.size(); ++i) {
        fmt::print(stderr, "{}\t{}\t{}\t{:.2f}{}\n", contest->step, contest->choice->problem,
                   contest->launches[i].kernel, seconds[i] * 1e6, i == winner ? "\t*" : "");
      }
    }
    for (Contest& contest : contests_) {
      if (const auto found = winners.find(contest.key); found != winners.end())
        contest.winner = found->second;
    }
  }

  void keep_winners() {
    std::map<int, std::int32_t> numbers;
    auto contest = contests_.begin();
    for_each_step([&](const plan::Block& /*block*/, plan::Step& step) {
      std::vector<plan::Launch> winners;
      for (size_t seen = 0; seen < step.variants.size(); seen += (contest++)->launches.size()) {
        plan::Launch& launch = winners.emplace_back(contest->launches[contest->winner]);
        const std::string& cubin = cubins_[source_of(launch)];
        const auto [number, is_new] =
            numbers.emplace(source_of(launch), static_cast<std::int32_t>(plan_.code.size()));
        const std::span<const std::byte> bytes = std::as_bytes(std::span(cubin));
        if (is_new) plan_.code.emplace_back(bytes.begin(), bytes.end());
        launch.code = number->second;
      }
      step.variants = std::move(winners);
    });
  }

  // INGOT_CUDA_LOG lists any of: source, warnings, timings.
  static bool is_logging(std::string_view topic) {
    const char* topics = std::getenv("INGOT_CUDA_LOG");
    return topics != nullptr && std::string_view(topics).find(topic) != std::string_view::npos;
  }

  plan::Plan& plan_;
  const CandidateTable& table_;
  const BackendOptions& options_;
  KernelCompiler compiler_;
  DiskCache timings_;
  std::vector<std::string> cubins_;  // By source.
  std::vector<Contest> contests_;
};

}  // namespace

void finish_plan(plan::Plan& plan, const CandidateTable& table, const Target& target,
                 const BackendOptions& options) {
  Finisher(plan, table, target, options).run();
}

}  // namespace ingot::cuda
