#include "lower/fusion_trials.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/ops/control.h"

namespace ingot {
namespace {

// Nodes never change, so a graph returns to an earlier state with its roots.
class Roots {
 public:
  explicit Roots(Graph& graph) : graph_(&graph), outputs_(graph.outputs), controls_(graph.controls) {
    for (const Node* control : controls_) {
      for (const std::shared_ptr<Graph>& inner : graphs_run_by(*control)) inner_.emplace_back(*inner);
    }
  }

  void restore() const {
    graph_->outputs = outputs_;
    graph_->controls = controls_;
    for (const Roots& inner : inner_) inner.restore();
  }

 private:
  Graph* graph_;
  std::vector<NamedValue> outputs_;
  std::vector<const Node*> controls_;
  std::vector<Roots> inner_;
};

}  // namespace

FusionRules FusionTrials::rules() {
  return {[this](const Node& node) { return backend_.fuses_rows(node); },
          [this](const Node& node) { return backend_.has_kernel(node); },
          [this](const FusionOffer& offer) { return accepts(offer); }};
}

// What is not settled is made on trial.
bool FusionTrials::accepts(const FusionOffer& offer) {
  if (const auto known = verdicts_.find(offer.kind); known != verdicts_.end()) return known->second;
  if (offer.is_sure_gain) return verdicts_[offer.kind] = true;
  if (const std::optional<bool> settled = backend_.settles_fusion(offer.kind, offer.is_likely_gain))
    return verdicts_[offer.kind] = *settled;
  Trial& trial = open_[offer.kind];
  trial.is_likely_gain = offer.is_likely_gain;
  for (const Node* node : offer.nodes) {
    for (const int origin : node->origins) trial.origins.insert(node->graph->origin_name(origin));
  }
  return true;
}

// A step that several kinds change is shared among them.
void FusionTrials::add_savings(const StepTime& step) {
  std::vector<Trial*> concerned;
  for (auto& [kind, trial] : open_) {
    const std::set<std::string>& own = trial.origins;
    if (std::ranges::any_of(step.origins, [&](const std::string& origin) { return own.contains(origin); }))
      concerned.push_back(&trial);
  }
  // A smaller share of the parts' time is within the noise.
  constexpr double kLeastGain = 0.01;
  const double seconds = step.seconds > 0 ? (1 - kLeastGain) * step.seconds : step.seconds;
  for (Trial* trial : concerned) trial->gain += seconds / static_cast<double>(concerned.size());
}

std::vector<std::string> FusionTrials::judge_by_steps(const plan::Plan& parts, const plan::Plan& fused) {
  const std::optional<std::vector<StepTime>> savings = backend_.time_savings(parts, fused);
  for (const StepTime& step : savings.value_or(std::vector<StepTime>())) add_savings(step);
  std::vector<std::string> winners;
  for (const auto& [kind, trial] : std::exchange(open_, {})) {
    verdicts_[kind] = savings ? trial.gain > 0 : trial.is_likely_gain;
    if (verdicts_[kind]) winners.push_back(kind);
  }
  return winners;
}

void FusionTrials::run(Graph& graph, const std::function<void()>& run_pass,
                       const std::function<plan::Plan()>& lower) {
  const Roots before(graph);
  // A fusion that is refused may leave room for another.
  for (run_pass(); !open_.empty(); run_pass()) {
    backend_.is_on_trial = true;
    const plan::Plan all_fused = lower();
    before.restore();
    plan::Plan parts = lower();
    const std::vector<std::string> winners = judge_by_steps(parts, all_fused);

    // Neighbours overlap, and compete for caches. So those that win must also win in the whole run.
    if (const std::optional<double> apart = winners.empty() ? std::nullopt : backend_.time_run(parts)) {
      run_pass();
      plan::Plan fused = lower();
      before.restore();
      const bool is_faster = backend_.time_run(fused).value_or(0) < *apart;
      for (const std::string& kind : winners) verdicts_[kind] = is_faster;
    }
    backend_.is_on_trial = false;
  }
}

std::vector<std::string> FusionTrials::accepted() const {
  std::vector<std::string> kinds;
  for (const auto& [kind, is_made] : verdicts_) {
    if (is_made) kinds.push_back(kind);
  }
  return kinds;
}

}  // namespace ingot
