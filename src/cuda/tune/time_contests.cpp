#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>

#include "cuda/tune/contests.h"
#include "cuda/tune/tuner.h"
#include "runtime/shapes.h"

namespace ingot::cuda {
namespace {

// In seconds. In a longer run the kernels are long too, and the clock's drift is more than there is to gain.
constexpr double kLongestTunedRun = 1e-3;

struct TimedContest {
  Contest* contest = nullptr;
  std::string key;              // Equal for equal problems, and empty if it is not timed.
  std::vector<double> seconds;  // Of each candidate alone.

  // The candidates that are worth a try in the whole run, the best first.
  std::vector<size_t> shortlist() const {
    constexpr double kSlowest = 1.4;
    if (seconds.empty()) return {contest->winner};
    std::vector<size_t> order(seconds.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return seconds[a] < seconds[b]; });
    while (order.size() > 1 && !(seconds[order.back()] < kSlowest * seconds[order[0]])) order.pop_back();
    return order;
  }
};

class ContestTimer {
 public:
  ContestTimer(std::span<Contest> contests, Cubins& cubins, const plan::Plan& plan,
               const BackendOptions& options, bool times_lone_candidates = false)
      : contests_(contests),
        cubins_(cubins),
        plan_(plan),
        options_(options),
        timings_(options.cache_folder, "timings") {
    for (Contest& contest : contests) {
      const bool is_timed =
          (times_lone_candidates || contest.launches.size() > 1) && has_valid_sizes(contest);
      timed_.push_back({&contest, is_timed ? key_of(contest) : std::string(), {}});
    }
  }

  void time_each_alone() {
    std::map<std::string, std::vector<double>> seconds;
    std::vector<const TimedContest*> open;
    for (const TimedContest& timed : timed_) {
      if (timed.key.empty() || seconds.contains(timed.key)) continue;
      seconds[timed.key] = recall<double>(timed.key, timed.contest->launches.size());
      if (seconds[timed.key].empty()) open.push_back(&timed);
    }
    if (!open.empty()) compile_candidates(open);
    for (size_t i = 0; i < open.size(); ++i) {
      report("timing kernels", i, open.size());
      remember(open[i]->key, seconds[open[i]->key] = time(*open[i]->contest));
    }
    for (TimedContest& timed : timed_) {
      timed.seconds = seconds[timed.key];
      timed.contest->winner = timed.shortlist()[0];
    }
  }

  std::optional<std::vector<double>> best_seconds() const {
    std::vector<double> best;
    for (const TimedContest& timed : timed_) {
      if (timed.seconds.empty() || !std::isfinite(std::ranges::min(timed.seconds))) return std::nullopt;
      best.push_back(std::ranges::min(timed.seconds));
    }
    return best;
  }

  // Returns its seconds, unless it is longer than `longest`, or cannot be timed.
  std::optional<double> time_whole_run(int profile, double longest) {
    constexpr size_t kMostSteps = 600;
    const plan::Block& block = plan_.blocks[0];
    if (block.stages.size() > 1) return std::nullopt;
    const std::vector<std::int64_t> slots = slots_at(plan_, block, profile);
    if (!runtime::passes_checks(block, block.stages[0], slots)) return std::nullopt;
    const std::vector<const TimedContest*> chain = deciding(slots);

    std::map<std::string, size_t> groups;
    std::vector<ChainStep> steps;
    std::string description;
    double total = 0;
    for (const TimedContest* timed : chain)
      total += timed->seconds.empty() ? 0 : timed->seconds[timed->contest->winner];
    if (total == 0 || total > longest || chain.size() < 2 || chain.size() > kMostSteps) return std::nullopt;

    for (const TimedContest* timed : chain) {
      const Contest& contest = *timed->contest;
      ChainStep& step =
          steps.emplace_back(ChainStep{.group = groups.emplace(timed->key, groups.size()).first->second});
      for (const size_t index : timed->shortlist()) {
        step.entrants.push_back(entrant(contest.launches[index]));
        description += timed->key + contest.launches[index].kernel;
        if (total > kLongestTunedRun) break;
      }
    }

    // The cache has the picks, and then the nanoseconds.
    constexpr double kNanosecond = 1e-9;
    const std::string key = digest(description);
    std::vector<size_t> picks = recall<size_t>(key, groups.size() + 1);
    if (picks.empty()) {
      compile_candidates(chain);
      const auto tick = [&](size_t done, size_t all) { report("timing the whole run", done, all); };
      const std::optional<ChainResult> tuned = tune_in_chain(device(), block, slots, steps, tick);
      if (!tuned) return std::nullopt;
      picks = tuned->picks;
      picks.push_back(static_cast<size_t>(tuned->seconds / kNanosecond));
      remember(key, picks);
    }
    for (size_t i = 0; i < chain.size(); ++i)
      chain[i]->contest->winner = chain[i]->shortlist().at(picks[steps[i].group]);
    const double seconds = static_cast<double>(picks.back()) * kNanosecond;
    if (is_logging("timings"))
      fmt::print(stderr, "the whole run\t{} steps\t{:.2f}\n", chain.size(), seconds * 1e6);
    return seconds;
  }

 private:
  std::string key_of(const Contest& contest) const {
    std::string description = Gpu::get(options_.tuning_device).name() + contest.choice->problem;
    if (contest.choice->problem.empty()) {
      const std::vector<std::int64_t> slots = slots_of(contest);
      for (const Slot size : contest.launches[0].sizes) description += fmt::format(" {}", slots[size]);
    }
    for (const plan::Launch& launch : contest.launches)
      description += launch.kernel + cubins_.compiler().key_of(cubins_.source(launch));
    return digest(description);
  }

  std::vector<std::int64_t> slots_of(const Contest& contest) const {
    return slots_at(plan_, *contest.block, profile_of(contest));
  }

  static int profile_of(const Contest& contest) { return std::max(contest.choice->profile, 0); }

  // Typical sizes are only hints. At sizes that a run would refuse, a kernel may overrun its tensors.
  bool has_valid_sizes(const Contest& contest) const {
    const plan::Block& main = plan_.blocks[0];
    return runtime::passes_checks(main, main.stages[0], slots_at(plan_, main, profile_of(contest))) &&
           runtime::passes_checks(*contest.block, *contest.stage, slots_of(contest));
  }

  Entrant entrant(const plan::Launch& launch) const { return {&launch, &cubins_.of(launch)}; }

  void report(std::string_view phase, size_t done, size_t total) const {
    if (options_.progress) options_.progress(phase, done, total);
  }

  TuningDevice& device() {
    if (!device_) device_.emplace(options_, cubins_.compiler().compile("#include \"tuning.cuh\"\n"));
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

  void compile_candidates(const std::vector<const TimedContest*>& open) {
    std::vector<const plan::Launch*> candidates;
    for (const TimedContest* timed : open) {
      for (const plan::Launch& launch : timed->contest->launches) candidates.push_back(&launch);
    }
    cubins_.compile(contests_, candidates);
  }

  std::vector<double> time(const Contest& contest) {
    const std::vector<std::int64_t> slots = slots_of(contest);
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

  // The contest that decides each step of the main block at these sizes.
  std::vector<const TimedContest*> deciding(std::span<const std::int64_t> slots) const {
    std::vector<const TimedContest*> found;
    for (const TimedContest& timed : timed_) {
      const Contest& contest = *timed.contest;
      const bool is_decided = !found.empty() && found.back()->contest->step == contest.step;
      if (contest.block == plan_.blocks.data() && !is_decided && slots[contest.launches[0].guard] != 0)
        found.push_back(&timed);
    }
    return found;
  }

  std::span<const Contest> contests_;
  Cubins& cubins_;
  const plan::Plan& plan_;
  const BackendOptions& options_;
  DiskCache timings_;
  std::vector<TimedContest> timed_;
  std::optional<TuningDevice> device_;
};

}  // namespace

std::optional<std::vector<double>> time_best(std::span<Contest> contests, Cubins& cubins,
                                             const plan::Plan& plan, const BackendOptions& options) {
  ContestTimer timer(contests, cubins, plan, options, true);
  timer.time_each_alone();
  return timer.best_seconds();
}

std::optional<double> time_run(const plan::Plan& plan, const CandidateTable& table, Cubins& cubins,
                               const BackendOptions& options) {
  // In a longer one, steps take about as long together as apart.
  constexpr double kLongestRun = 2 * kLongestTunedRun;
  std::vector<Contest> contests = contests_of(plan, table);
  ContestTimer timer(contests, cubins, plan, options);
  timer.time_each_alone();
  return timer.time_whole_run(0, kLongestRun);
}

void time_contests(std::span<Contest> contests, Cubins& cubins, const plan::Plan& plan,
                   const BackendOptions& options) {
  ContestTimer timer(contests, cubins, plan, options);
  timer.time_each_alone();
  const size_t profiles = plan.symbols.empty() ? 1 : plan.symbols[0].opt.size();
  for (size_t profile = 0; profile < profiles; ++profile)
    timer.time_whole_run(static_cast<int>(profile), kLongestTunedRun);
}

}  // namespace ingot::cuda
