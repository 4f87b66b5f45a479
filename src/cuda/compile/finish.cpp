#include "cuda/compile/finish.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <numeric>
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
  const plan::Step* step = nullptr;
  const Choice* choice = nullptr;
  std::span<const plan::Launch> launches;
  std::string key;              // Equal for equal problems, and empty if it is not timed.
  std::vector<double> seconds;  // Of each candidate alone.
  size_t winner = 0;

  // The candidates that are worth a try in the whole run, the best first.
  std::vector<size_t> shortlist() const {
    constexpr double kSlowest = 1.4;
    if (seconds.empty()) return {winner};
    std::vector<size_t> order(seconds.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return seconds[a] < seconds[b]; });
    while (order.size() > 1 && !(seconds[order.back()] < kSlowest * seconds[order[0]])) order.pop_back();
    return order;
  }
};

// INGOT_CUDA_LOG lists any of: source, warnings, timings.
bool is_logging(std::string_view topic) {
  const char* topics = std::getenv("INGOT_CUDA_LOG");
  return topics != nullptr && std::string_view(topics).find(topic) != std::string_view::npos;
}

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
    for (plan::Block& block : plan_.blocks) keep_branches_apart(block);
    for_each_step([&](const plan::Block& block, plan::Step& step) { find_contests(block, step); });
    options_.earlier != nullptr ? follow(*options_.earlier) : tune();
    compile({});
    keep_winners();
  }

 private:
  void tune() {
    time_contests();
    const size_t profiles = plan_.symbols.empty() ? 1 : plan_.symbols[0].opt.size();
    for (size_t profile = 0; profile < profiles; ++profile) tune_whole_run(static_cast<int>(profile));
    device_.reset();
  }

  // Takes the winners, and the code, of a plan for the same graph. Other weights may fuse otherwise, so steps
  // are paired by their kind and their place among those of that kind.
  void follow(const plan::Plan& earlier) {
    std::map<std::string, std::deque<const plan::Step*>> steps;
    for (const plan::Block& block : earlier.blocks) {
      for (const plan::Stage& stage : block.stages) {
        for (const plan::Step& step : stage.steps) steps[kind_of(step)].push_back(&step);
      }
    }
    for (auto contest = contests_.begin(); contest != contests_.end();) {
      const plan::Step* step = contest->step;
      std::deque<const plan::Step*>& alike = steps[kind_of(*step)];
      for (size_t i = 0; contest != contests_.end() && contest->step == step; ++i, ++contest) {
        if (alike.empty() || i >= alike.front()->variants.size()) continue;
        const auto found =
            std::ranges::find(contest->launches, alike.front()->variants[i].kernel, &plan::Launch::kernel);
        if (found != contest->launches.end()) contest->winner = found - contest->launches.begin();
      }
      if (!alike.empty()) alike.pop_front();
    }
    for (const Contest& contest : contests_) {
      const int source = source_of(contest.launches[contest.winner]);
      const auto found = std::ranges::find(earlier.code_keys, digest(table_.sources[source]));
      if (found == earlier.code_keys.end()) continue;
      const plan::Bytes& code = earlier.code.at(found - earlier.code_keys.begin());
      cubins_[source].assign(reinterpret_cast<const char*>(code.data()), code.size());
    }
  }

  // "conv 3x3", without its epilogue.
  static std::string kind_of(const plan::Step& step) { return step.name.substr(0, step.name.find(" + ")); }

  int source_of(const plan::Launch& launch) const { return table_.candidates[launch.code].source; }
  int choice_of(const plan::Launch& launch) const { return table_.candidates[launch.code].choice; }
  Entrant entrant(const plan::Launch& launch) const { return {&launch, &cubins_[source_of(launch)]}; }

  void report(std::string_view phase, size_t done, size_t total) const {
    if (options_.progress) options_.progress(phase, done, total);
  }

  TuningDevice& device() {
    if (!device_) device_.emplace(options_, compiler_.compile("#include \"tuning.cuh\"\n"));
    return *device_;
  }

  template <class T>
  std::vector<T> recall(const std::string& key, size_t count) const {
    const std::optional<std::string> bytes = timings_.find(key);
    std::vector<T> values(bytes && bytes->size() == count * sizeof(T) ? count : 0);
    if (!values.empty()) std::memcpy(values.data(), bytes->data(), bytes->size());
    return values;
  }

  // What the memory limit kept from being timed may be timed by a later build.
  template <class T>
  void remember(const std::string& key, const std::vector<T>& values) const {
    if (!values.empty())
      timings_.keep(key, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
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
      Contest& contest =
          contests_.emplace_back(Contest{&block, &step, &table_.choices[choice_of(*first)], {first, end}});
      first = end;
      if (options_.forced_candidate) {
        contest.winner = *options_.forced_candidate % contest.launches.size();
      } else if (contest.launches.size() > 1 && options_.earlier == nullptr) {
        std::string description = Gpu::get(options_.tuning_device).name() + contest.choice->problem;
        for (const plan::Launch& launch : contest.launches)
          description += launch.kernel + compiler_.key_of(table_.sources[source_of(launch)]);
        contest.key = digest(description);
      }
    }
  }

  // The winners so far, and all the candidates of `open`.
  void compile(const std::vector<Contest*>& open) {
    std::set<int> sources;
    for (const Contest& contest : contests_) sources.insert(source_of(contest.launches[contest.winner]));
    for (const Contest* contest : open) {
      for (const plan::Launch& launch : contest->launches) sources.insert(source_of(launch));
    }
    std::erase_if(sources, [&](int source) { return !cubins_[source].empty(); });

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

  std::vector<double> time(const Contest& contest) {
    const std::vector<std::int64_t> slots = slots_at(plan_, *contest.block, contest.choice->profile);
    if (slots[contest.launches[0].guard] == 0) return {};
    std::vector<Entrant> entrants;
    for (const plan::Launch& launch : contest.launches) entrants.push_back(entrant(launch));
    std::vector<double> seconds =
        time_alone(device(), *contest.block, slots, entrants, contest.choice->result);
    for (size_t i = 0; is_logging("timings") && i < seconds.size(); ++i) {
      fmt::print(stderr, "{}\t{}\t{}\t{:.2f}\n", contest.step->name, contest.choice->problem,
                 contest.launches[i].kernel, seconds[i] * 1e6);
    }
    return seconds;
  }

  void time_contests() {
    std::map<std::string, std::vector<double>> seconds;
    std::vector<Contest*> open;
    for (Contest& contest : contests_) {
      if (contest.key.empty() || seconds.contains(contest.key)) continue;
      seconds[contest.key] = recall<double>(contest.key, contest.launches.size());
      if (seconds[contest.key].empty()) open.push_back(&contest);
    }
    if (!open.empty()) compile(open);
    for (size_t i = 0; i < open.size(); ++i) {
      report("timing kernels", i, open.size());
      remember(open[i]->key, seconds[open[i]->key] = time(*open[i]));
    }
    for (Contest& contest : contests_) {
      contest.seconds = seconds[contest.key];
      contest.winner = contest.shortlist()[0];
    }
  }

  // The contest that decides each step of the main block at these sizes.
  std::vector<Contest*> deciding(std::span<const std::int64_t> slots) {
    std::vector<Contest*> found;
    for (Contest& contest : contests_) {
      const bool is_decided = !found.empty() && found.back()->step == contest.step;
      if (contest.block == plan_.blocks.data() && !is_decided && slots[contest.launches[0].guard] != 0)
        found.push_back(&contest);
    }
    return found;
  }

  void tune_whole_run(int profile) {
    // In a longer run the kernels are long too, and the clock's drift is more than there is to gain.
    constexpr double kLongestRun = 1e-3;
    constexpr size_t kMostSteps = 600;
    const plan::Block& block = plan_.blocks[0];
    if (block.stages.size() > 1) return;
    const std::vector<std::int64_t> slots = slots_at(plan_, block, profile);
    const std::vector<Contest*> contests = deciding(slots);

    std::map<std::string, size_t> groups;
    std::vector<ChainStep> steps;
    std::string description;
    double total = 0;
    for (const Contest* contest : contests) {
      ChainStep& step =
          steps.emplace_back(ChainStep{.group = groups.emplace(contest->key, groups.size()).first->second});
      for (const size_t index : contest->shortlist()) {
        step.entrants.push_back(entrant(contest->launches[index]));
        description += contest->key + contest->launches[index].kernel;
      }
      total += contest->seconds.empty() ? 0 : contest->seconds[contest->winner];
    }
    if (total == 0 || total > kLongestRun || steps.size() < 2 || steps.size() > kMostSteps) return;

    const std::string key = digest(description);
    std::vector<size_t> picks = recall<size_t>(key, groups.size());
    if (picks.empty()) {
      compile(contests);
      picks = tune_in_chain(device(), block, slots, steps,
                            [&](size_t done, size_t all) { report("timing the whole run", done, all); });
      remember(key, picks);
    }
    for (size_t i = 0; !picks.empty() && i < contests.size(); ++i)
      contests[i]->winner = contests[i]->shortlist().at(picks[steps[i].group]);
  }

  void keep_winners() {
    std::map<int, std::int32_t> numbers;
    auto contest = contests_.begin();
    for_each_step([&](const plan::Block& /*block*/, plan::Step& step) {
      std::vector<plan::Launch> winners;
      for (size_t seen = 0; seen < step.variants.size(); seen += (contest++)->launches.size()) {
        plan::Launch& launch = winners.emplace_back(contest->launches[contest->winner]);
        const auto [number, is_new] =
            numbers.emplace(source_of(launch), static_cast<std::int32_t>(plan_.code.size()));
        const std::span<const std::byte> bytes = std::as_bytes(std::span(cubins_[source_of(launch)]));
        if (is_new) {
          plan_.code.emplace_back(bytes.begin(), bytes.end());
          plan_.code_keys.push_back(digest(table_.sources[source_of(launch)]));
        }
        launch.code = number->second;
      }
      step.variants = std::move(winners);
    });
  }

  plan::Plan& plan_;
  const CandidateTable& table_;
  const BackendOptions& options_;
  KernelCompiler compiler_;
  DiskCache timings_;
  std::vector<std::string> cubins_;  // By source.
  std::vector<Contest> contests_;
  std::optional<TuningDevice> device_;
};

}  // namespace

void finish_plan(plan::Plan& plan, const CandidateTable& table, const Target& target,
                 const BackendOptions& options) {
  Finisher(plan, table, target, options).run();
}

}  // namespace ingot::cuda
