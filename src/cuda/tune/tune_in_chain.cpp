#include <algorithm>

#include "cuda/tune/tuner.h"
#include "runtime/placement.h"

namespace ingot::cuda {
namespace {

// A whole run on noise, its temporaries placed as the runtime will place them.
class Chain {
 public:
  Chain(TuningDevice& device, const plan::Block& block, std::span<const std::int64_t> slots,
        std::span<const ChainStep> steps)
      : device_(device), slots_(slots), steps_(steps) {
    std::vector<runtime::Lifetime> lifetimes;
    for (const plan::Buffer& buffer : block.buffers) {
      const bool lasts = buffer.kind != plan::Buffer::Kind::temporary;
      lifetimes.push_back(
          {slots[buffer.bytes], lasts ? 0 : buffer.first_step, lasts ? ~0U : buffer.last_step});
    }
    const runtime::Placement placement = runtime::place(lifetimes);
    std::byte* memory = device.noise(placement.bytes);
    if (memory == nullptr) return;
    for (const std::int64_t offset : placement.offsets) buffers_.push_back(memory + offset);

    std::vector<std::vector<Access>> accesses;
    for (const ChainStep& step : steps)
      accesses.push_back(accesses_of(*step.entrants[0].launch, block, frame()));
    dependencies_ = find_dependencies(accesses);
  }

  bool fits() const { return !buffers_.empty(); }

  double seconds(std::span<const size_t> picks, int runs) const {
    KernelGraph graph(device_.gpu);
    for (size_t i = 0; i < steps_.size(); ++i) {
      graph.add(device_.load(steps_[i].entrants[picks[steps_[i].group]]), frame(), dependencies_[i].direct);
    }
    return device_.seconds(graph, runs);
  }

 private:
  Frame frame() const { return {slots_, buffers_, device_.stream}; }

  TuningDevice& device_;
  std::span<const std::int64_t> slots_;
  std::span<const ChainStep> steps_;
  std::vector<std::byte*> buffers_;
  std::vector<Dependencies> dependencies_;
};

}  // namespace

std::optional<ChainResult> tune_in_chain(TuningDevice& device, const plan::Block& block,
                                         std::span<const std::int64_t> slots,
                                         std::span<const ChainStep> steps,
                                         const std::function<void(size_t, size_t)>& tick) {
  constexpr int kRuns = 5;
  constexpr double kNoise = 1e-3;  // A smaller share of the run is no gain.
  const Chain chain(device, block, slots, steps);
  if (!chain.fits()) return std::nullopt;
  std::vector<size_t> counts;
  for (const ChainStep& step : steps) {
    counts.resize(std::max(counts.size(), step.group + 1));
    counts[step.group] = step.entrants.size();
  }

  // Each group's best depends on its neighbours'. With few groups, as in a transformer, one more round is
  // cheap.
  const size_t rounds = counts.size() <= 16 ? 2 : 1;
  std::vector<size_t> picks(counts.size());
  for (size_t turn = 0; turn < rounds * counts.size(); ++turn) {
    tick(turn, rounds * counts.size());
    const size_t group = turn % counts.size();
    if (counts[group] < 2) continue;
    double best = chain.seconds(picks, 2 * kRuns);
    std::vector<size_t> trial = picks;
    for (trial[group] = 0; trial[group] < counts[group]; ++trial[group]) {
      if (trial == picks || chain.seconds(trial, kRuns) > best * (1 - kNoise)) continue;
      // A second look, so that luck is not mistaken for speed.
      if (const double again = chain.seconds(trial, 2 * kRuns); again < best * (1 - kNoise)) {
        best = again;
        picks = trial;
      }
    }
  }
  return ChainResult{picks, chain.seconds(picks, 4 * kRuns)};
}

}  // namespace ingot::cuda
