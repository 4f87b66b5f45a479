#include "builder/calibration/calibrate.h"

#include <algorithm>
#include <random>

#include "base/error.h"
#include "builder/calibration/batches.h"
#include "builder/calibration/ranges.h"
#include "builder/calibration/sensitivity.h"
#include "builder/calibration/statistics.h"
#include "builder/calibration/trial.h"
#include "builder/precision.h"
#include "ir/ops/control.h"
#include "ir/ops/quantized.h"

namespace ingot::builder {
namespace {

void check_settings(const Options& options) {
  const Calibration& calibration = options.calibration;
  if (calibration.method != "histogram" && calibration.method != "minmax")
    fail(Code::bad_argument, "'{}' is not a way to calibrate; use histogram or minmax", calibration.method);
  if (!(calibration.max_error >= 0))
    fail(Code::bad_argument, "the largest error is {}, but must be positive", calibration.max_error);
  const bool is_asked_for = calibration.next || calibration.max_error > 0 || !calibration.ranges.empty();
  if (is_asked_for && !code_type(options.precision))
    fail(Code::bad_argument, "calibration is for 8 bits; give the precision int8 or fp8");
  if (calibration.max_error > 0 && !calibration.next)
    fail(Code::bad_argument, "a largest error is measured on calibration data; give some");
}

bool has_scales(const Graph& graph) {
  const auto is_quantized = [](const Node* node) {
    return node->as<Dequantize>() != nullptr ||
           std::ranges::any_of(graphs_run_by(*node), [](const auto& inner) { return has_scales(*inner); });
  };
  return std::ranges::any_of(graph.nodes(), is_quantized);
}

// Some of the batches, to measure errors on: any are as likely as any others, and they are in no order.
class Samples {
 public:
  void offer(const Batch& batch) {
    constexpr std::size_t kMostBytes = 32 << 20;
    constexpr std::size_t kMostBatches = 256;
    const std::size_t place = random_() % ++seen_;
    if (bytes_ < kMostBytes && batches_.size() < kMostBatches) {
      batches_.push_back(batch);
      std::swap(batches_.back(), batches_[place]);
      for (const auto& [name, array] : batch) bytes_ += array.bytes();
    } else if (place < batches_.size()) {
      batches_[place] = batch;
    }
  }
  const std::vector<Batch>& batches() const { return batches_; }

 private:
  std::mt19937_64 random_;
  std::vector<Batch> batches_;
  std::size_t seen_ = 0;
  std::size_t bytes_ = 0;
};

std::map<std::string, TensorRange> find_ranges(const Trials& trials, const Options& options,
                                               Samples* samples) {
  const std::unique_ptr<Graph> graph = trials.graph();
  const Sites sites(*graph);
  Batches batches(*graph, options.calibration);
  Statistics statistics(trials);
  std::size_t count = 0;
  while (const std::optional<Batch> batch = batches.next()) {
    if (options.progress) options.progress("calibrating", count, count + 1);
    statistics.add(*batch);
    if (samples != nullptr) samples->offer(*batch);
    ++count;
  }
  if (count == 0) fail(Code::bad_argument, "the calibration data is empty; give some typical inputs");

  const bool clips = options.calibration.method == "histogram";
  std::map<std::string, TensorRange> ranges;
  for (const Site& site : sites.all()) {
    const Distribution* seen = statistics.find(site.name);
    // Zeros alone say nothing of a range.
    if (seen != nullptr && !seen->histogram.empty())
      ranges[site.name] = choose_range(site, *seen, *code_type(options.precision), clips);
  }
  return ranges;
}

}  // namespace

Options calibrated(const SourceModel& model, const std::vector<api::Target>& targets, Options options) {
  check_settings(options);
  Calibration& calibration = options.calibration;
  if (!code_type(options.precision) || (!calibration.next && !calibration.ranges.empty())) return options;
  if (!calibration.next) {
    if (model.is_from_engine() || has_scales(*model.import(options))) return options;
    fail(Code::bad_argument,
         "{} needs scales, and this model holds none; give typical inputs with --calibration PATH, or as "
         "`calibration` in the API",
         options.precision);
  }

  const Trials trials(model, targets, options);
  Samples samples;
  calibration.ranges.merge(find_ranges(trials, options, calibration.max_error > 0 ? &samples : nullptr));
  calibration.next = nullptr;
  if (calibration.max_error > 0) {
    for (std::string& layer : most_sensitive_layers(trials, options, samples.batches()))
      calibration.float_layers.push_back(std::move(layer));
  }
  calibration.max_error = 0;
  return options;
}

}  // namespace ingot::builder
