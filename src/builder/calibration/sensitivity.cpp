#include "builder/calibration/sensitivity.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>

#include "base/error.h"
#include "builder/precision.h"
#include "ir/build.h"
#include "passes/quantize/attribution.h"
#include "passes/quantize/quantization.h"
#include "passes/quantize/quantization_sites.h"

namespace ingot::builder {
namespace {

// Without a bound from the user, the error relative to the outputs' spread is at most kDefaultBound. In INT8,
// where a few layers often cause most of it, it is brought on down to kDefaultAim as far as that is cheap.
constexpr double kDefaultBound = 0.1;
constexpr double kDefaultAim = 0.03;

// What may be paid for less error.
struct Budget {
  double most_in_float = INFINITY;  // Of the arithmetic.
  // A group's share of the error that is left, over its share of the arithmetic that is still quantised.
  double least_yield = 0;
};
constexpr Budget kCheap{.most_in_float = 0.24, .least_yield = 1.5};

// The layers that read one tensor. They are quantised together or not at all.
struct LayerGroup {
  std::vector<std::string> layers;
  std::set<std::string> sites;  // Whose ranges they need.
  double share = 0;             // Of the model's arithmetic.
  bool is_quantized = true;
  bool is_too_sensitive = false;
  double variance = 0;  // Of the error that they cause alone.
};

struct Groups {
  explicit Groups(const Graph& graph) {
    for (const Node* node : graph.nodes()) multiply_adds += work_of(*node);
    const Sites sites(graph);
    std::unordered_map<Value, std::size_t> by_input;
    for (const Node* layer : sites.layers()) {
      const std::size_t index = by_input.emplace(layer->inputs[0], by_input.size()).first->second;
      all.resize(by_input.size());
      all[index].layers.push_back(graph.origin_name(layer->origins.front()));
      all[index].share += work_of(*layer) / multiply_adds;
      for (const Site* site : sites.behind(layer->inputs[0])) all[index].sites.insert(site->name);
      index_of[layer] = static_cast<std::int64_t>(index);
    }
  }

  static double work_of(const Node& node) {
    return static_cast<double>(node.op->multiply_adds(node).typical());
  }

  std::vector<LayerGroup> all;
  std::unordered_map<const Node*, std::int64_t> index_of;
  double multiply_adds = 0;
};

// One engine that computes each layer both ways, and has a switch for each group. That spares a build for
// every group.
class Switchboard {
 public:
  Switchboard(const Trials& trials, const Options& options) {
    std::unique_ptr<Graph> graph = trials.graph(true);
    const Groups groups(*graph);
    const Value switches = graph->add_input(kSwitches, {DType::boolean, {std::ssize(groups.all)}});
    const Quantization quantization{
        .type = code_type(options.precision).value_or(DType::i8),
        .ranges = options.calibration.ranges,
        .objection = objection_to_layers(options.keep_fp32, options.calibration.float_layers),
        .is_switched_on = [&](const Node& layer) {
          return slice(switches, 0, groups.index_of.at(&layer), 1);
        }};
    Reasons ignored;
    insert_quantization(*graph, quantization,
                        {[](const Node&) { return true; }, [](const Node&, CodeSource) { return true; }},
                        ignored);
    context_.emplace(trials.in_float(std::move(graph)));
  }

  Deviation compare(const Reference& reference, std::size_t samples, const std::vector<bool>& is_on) {
    const Array switches = Array::zeros(DType::boolean, {std::ssize(is_on)});
    std::ranges::copy(is_on, switches.as<bool>());
    return reference.compare(context_.value(), samples, {{kSwitches, switches}});
  }

 private:
  static constexpr const char* kSwitches = "ingot switches";
  std::optional<Context> context_;
};

class BoundKeeper {
 public:
  BoundKeeper(const Trials& trials, const Reference& reference, Options& options)
      : trials_(trials), reference_(reference), options_(options), groups_(*trials.graph(true)) {}

  Bounded run() {
    const double given = options_.calibration.max_error;
    measure();
    if (given == 0 && code_type(options_.precision) == DType::i8) lower_error_to(kDefaultAim, kCheap);
    lower_error_to(given > 0 ? given : kDefaultBound, {});
    if (given > 0 && error() > given) {
      fail(Code::bad_argument,
           "with no layer quantised the error is still {:.2g}, which is over {}; allow more, or use fp32",
           error(), given);
    }
    drop_unused_ranges();
    return result_;
  }

 private:
  double part_of(const Deviation& deviation) const {
    return options_.calibration.max_error > 0 ? deviation.relative : deviation.of_spread;
  }
  double error() const { return part_of(result_.deviation); }

  Switchboard& board() { return board_ ? *board_ : board_.emplace(trials_, options_); }

  void measure() {
    if (!trials_.is_on_target()) {
      std::vector<bool> is_on;
      for (const LayerGroup& group : groups_.all) is_on.push_back(group.is_quantized);
      result_.deviation = board().compare(reference_, reference_.size(), is_on);
      return;
    }
    board_.reset();  // The limit has room for one engine.
    const Engine engine = trials_.as_built(options_.calibration);
    Context context = engine.create_context();
    result_.deviation = reference_.compare(context, reference_.size());
    // The device has reasons of its own to leave a layer in float.
    std::set<std::string> quantized;
    const EngineInfo info = engine.info();
    for (const StepInfo& step : info.plans.front().steps) {
      if (step.precision == options_.precision) quantized.insert(step.nodes.begin(), step.nodes.end());
    }
    for (LayerGroup& group : groups_.all)
      group.is_quantized =
          !group.is_too_sensitive &&
          std::ranges::any_of(group.layers, [&](const auto& name) { return quantized.contains(name); });
  }

  std::size_t samples_of_trial() const {
    constexpr double kAffordableMultiplyAdds = 1.5e12;
    constexpr double kFewestSamples = 2;
    constexpr double kMostSamples = 16;
    const double affordable =
        kAffordableMultiplyAdds / groups_.multiply_adds / static_cast<double>(groups_.all.size());
    return std::min(reference_.size(),
                    static_cast<std::size_t>(std::clamp(affordable, kFewestSamples, kMostSamples)));
  }

  // Each trial runs the whole model, so one for every group would take time in the square of its size.
  std::size_t affordable_trials(std::size_t samples) const {
    constexpr double kMultiplyAddsOnCpu = 4e12;
    constexpr double kMultiplyAddsOnGpu = 4e14;
    constexpr double kFewestTrials = 32;
    const double affordable = (trials_.run_on_host() ? kMultiplyAddsOnCpu : kMultiplyAddsOnGpu) /
                              (groups_.multiply_adds * static_cast<double>(samples));
    return static_cast<std::size_t>(
        std::min(std::max(affordable, kFewestTrials), static_cast<double>(ranked_.size())));
  }

  // Those first that cause the most error for their arithmetic.
  void rank_groups() {
    for (LayerGroup& group : groups_.all) {
      if (group.is_quantized) ranked_.push_back(&group);
    }
    const std::size_t samples = samples_of_trial();
    const std::size_t count = affordable_trials(samples);
    std::size_t done = 0;
    const auto trial = [&](std::size_t first, std::size_t end) {
      if (options_.progress) options_.progress("ranking layers", done++, count);
      std::vector<bool> is_on(groups_.all.size());
      for (std::size_t i = first; i < end; ++i) is_on[ranked_[i] - groups_.all.data()] = true;
      constexpr double kUseless = 1e3;
      return std::pow(std::min(part_of(board().compare(reference_, samples, is_on)), kUseless), 2);
    };
    const std::vector<double> variances = attribute_variance(ranked_.size(), count, trial);
    for (std::size_t i = 0; i < ranked_.size(); ++i) ranked_[i]->variance = variances[i];
    std::ranges::stable_sort(ranked_, [](const LayerGroup* a, const LayerGroup* b) {
      return a->variance * b->share > b->variance * a->share;
    });
  }

  double sum_over_quantized(double LayerGroup::* part) const {
    double sum = 0;
    for (const LayerGroup& group : groups_.all) sum += group.is_quantized ? group.*part : 0;
    return sum;
  }

  bool can_afford(const LayerGroup& group, const Budget& budget) const {
    const double quantized = sum_over_quantized(&LayerGroup::share);
    return 1 - quantized + group.share <= budget.most_in_float &&
           group.variance * quantized >=
               budget.least_yield * group.share * sum_over_quantized(&LayerGroup::variance);
  }

  // The groups' errors are about independent, which foretells how many must go. A measurement has the last
  // word.
  void lower_error_to(double bound, const Budget& budget) {
    if (error() > bound && ranked_.empty()) rank_groups();
    for (double margin = 1; error() > bound; margin *= 0.9) {
      const double allowed =
          sum_over_quantized(&LayerGroup::variance) * std::pow(margin * bound / error(), 2);
      const std::size_t before = result_.layers_in_float;
      for (LayerGroup* group : ranked_) {
        if (!group->is_quantized || !can_afford(*group, budget)) continue;
        leave_in_float(*group);
        if (sum_over_quantized(&LayerGroup::variance) < allowed) break;
      }
      if (result_.layers_in_float == before) return;
      measure();
    }
  }

  void leave_in_float(LayerGroup& group) {
    group.is_quantized = false;
    group.is_too_sensitive = true;
    result_.layers_in_float += group.layers.size();
    std::ranges::copy(group.layers, std::back_inserter(options_.calibration.float_layers));
  }

  // So that a build from the ranges alone, as from a calibration cache, leaves the same layers in float.
  void drop_unused_ranges() {
    std::map<std::string, bool> is_used;
    for (const LayerGroup& group : groups_.all) {
      for (const std::string& site : group.sites) is_used[site] = is_used[site] || !group.is_too_sensitive;
    }
    for (const auto& [site, has_reader] : is_used) {
      if (!has_reader) options_.calibration.ranges.erase(site);
    }
  }

  const Trials& trials_;
  const Reference& reference_;
  Options& options_;
  Groups groups_;
  std::vector<LayerGroup*> ranked_;
  std::optional<Switchboard> board_;
  Bounded result_;
};

}  // namespace

Bounded keep_to_bound(const Trials& trials, const Reference& reference, Options& options) {
  return BoundKeeper(trials, reference, options).run();
}

}  // namespace ingot::builder
