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
#include "builder/weights/packing.h"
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
  const bool packs = weight_bits(options.weight_precision) > 0;
  if (packs && code_type(options.precision))
    fail(Code::bad_argument, "{} quantises the weights too; give it or a weight precision, but not both",
         options.precision);
  if (is_asked_for && !packs && !code_type(options.precision))
    fail(Code::bad_argument,
         "calibration is for 8 bits; give the precision int8 or fp8, or a weight precision");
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

bool have_equal_elements(const Batch& a, const Batch& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    const Array first = x.second.dense();
    const Array second = y.second.dense();
    return std::equal(first.data, first.data + first.bytes(), second.data, second.data + second.bytes());
  });
}

bool is_all_zeros(const Batch& batch) {
  return std::ranges::all_of(batch, [](const auto& named) {
    const Array array = named.second.dense();
    return std::all_of(array.data, array.data + array.bytes(),
                       [](std::byte byte) { return byte == std::byte{0}; });
  });
}

// The batches that errors are measured on. Up to a quarter are kept out of calibration: any are as likely as
// any others, and they are in no order.
class Samples {
 public:
  struct Sample {
    Batch batch;
    std::int64_t inputs = 0;
  };

  // Gives the batch that calibration is to have instead, if any.
  std::optional<Batch> offer(Sample sample) {
    constexpr std::size_t kOneIn = 4;
    constexpr std::size_t kFirstKeptOut = 2;
    constexpr std::size_t kMostBytes = 32 << 20;
    constexpr std::size_t kMostBatches = 64;
    const std::size_t number = seen_++;
    if (number < kFirstKeptOut) first_.push_back(sample.batch);
    varies_ = varies_ || !have_equal_elements(first_.front(), sample.batch);
    if (number % kOneIn != kFirstKeptOut) return sample.batch;
    const std::size_t place = random_() % (number / kOneIn + 1);
    const bool has_room = bytes_ < kMostBytes && kept_out_.size() < kMostBatches;
    if (place < kept_out_.size()) std::swap(sample, kept_out_[place]);
    if (!has_room) return sample.batch;
    for (const auto& [name, array] : sample.batch) bytes_ += array.bytes();
    kept_out_.push_back(std::move(sample));
    return std::nullopt;
  }

  // With too few to keep any out, they are calibration's own.
  std::vector<Batch> batches() const {
    std::vector<Batch> all;
    for (const Sample& sample : kept_out_) all.push_back(sample.batch);
    return all.empty() ? first_ : all;
  }

  // Such data only stands in for real inputs.
  bool are_zeros() const { return !varies_ && is_all_zeros(first_.front()); }

  // None, if all are the same input.
  std::int64_t inputs_kept_out() const {
    if (!varies_) return 0;
    std::int64_t count = 0;
    for (const Sample& sample : kept_out_) count += sample.inputs;
    return count;
  }

 private:
  std::mt19937_64 random_;
  std::vector<Batch> first_;
  std::vector<Sample> kept_out_;
  bool varies_ = false;
  std::size_t seen_ = 0;
  std::size_t bytes_ = 0;
};

std::map<std::string, TensorRange> find_ranges(const Trials& trials, const Options& options,
                                               Samples& samples) {
  const std::optional<DType> type = code_type(options.precision);
  const std::unique_ptr<Graph> graph = trials.graph();
  const Sites sites(*graph);
  Batches batches(*graph, options.calibration);
  Statistics statistics(trials, !type);
  std::size_t count = 0;
  while (const std::optional<Batch> batch = batches.next()) {
    if (options.progress) options.progress("calibrating", count, count + 1);
    if (const std::optional<Batch> own = samples.offer({*batch, batches.inputs_in_last()}))
      statistics.add(*own);
    ++count;
  }
  if (count == 0) fail(Code::bad_argument, "the calibration data is empty; give some typical inputs");
  if (samples.are_zeros()) {
    api::log(options, Verbosity::note,
             "the calibration data is all zeros, which says nothing of real inputs");
    return {};
  }

  const bool clips = options.calibration.method == "histogram";
  std::map<std::string, TensorRange> ranges;
  for (const Site& site : sites.all()) {
    const Distribution* seen = statistics.find(site.name);
    // Zeros alone say nothing of a range.
    if (seen == nullptr || seen->histogram.empty()) continue;
    TensorRange& range = ranges[site.name] = choose_range(site, *seen, type.value_or(DType::f32), clips);
    if (seen->covariance && !site.layers.empty()) range.covariance = seen->covariance->encoded();
  }
  return ranges;
}

std::string name_of_precision(const Options& options) {
  return options.weight_precision.empty() ? options.precision : options.weight_precision + " weights";
}

Bounded measure_packed(const Trials& trials, const SourceModel& packed, const Reference& reference,
                       const Options& options) {
  Context context = trials.as_built(options.calibration, &packed).create_context();
  const Deviation deviation = reference.compare(context, reference.size());
  if (const double most = options.calibration.max_error; most > 0 && deviation.relative > most) {
    fail(Code::bad_argument, "with {} the error is {:.2g}, which is over {}; allow more, or use more bits",
         name_of_precision(options), deviation.relative, most);
  }
  return {deviation};
}

void report(const Bounded& result, std::int64_t inputs, Options& options) {
  constexpr std::int64_t kEnoughInputs = 8;
  const std::string error = fmt::format("{:.2g}", result.deviation.relative);
  std::string text = fmt::format("with {} the error is {}, ", name_of_precision(options), error);
  text += inputs == 0 ? "on the calibration data itself"
                      : fmt::format("on {} {} that calibration did not see", inputs,
                                    inputs == 1 ? "input" : "inputs");
  if (const std::size_t layers = result.layers_in_float; layers > 0)
    text += fmt::format(", and {} in float for that",
                        layers == 1 ? "1 layer stays" : fmt::format("{} layers stay", layers));
  if (inputs < kEnoughInputs)
    text += "; that is too little data to tell the error on other inputs, so give more";
  if (inputs > 0) options.metadata["ingot.quantization_error"] = error;
  api::log(options, Verbosity::note, text);
}

}  // namespace

void calibrate(SourceModel& model, const std::vector<api::Target>& targets, Options& options) {
  check_settings(options);
  Calibration& calibration = options.calibration;
  if (!calibration.next) {
    if (code_type(options.precision) && calibration.ranges.empty() && !model.is_from_engine() &&
        !has_scales(*model.import(options))) {
      fail(Code::bad_argument,
           "{} needs scales, and this model holds none; give typical inputs with --calibration PATH, or as "
           "`calibration` in the API",
           options.precision);
    }
    if (!calibration.ranges.empty() && !model.is_from_engine()) {
      api::log(
          options, Verbosity::note,
          fmt::format("the error of {} is not known, since there are ranges but no data to measure it on",
                      name_of_precision(options)));
    }
    model = with_packed_weights(model, options);
    return;
  }

  const SourceModel in_float = model;
  const Trials trials(in_float, targets, options);
  Samples samples;
  calibration.ranges.merge(find_ranges(trials, options, samples));
  calibration.next = nullptr;
  model = with_packed_weights(in_float, options);
  const std::vector<Batch> batches = samples.batches();
  const Reference reference(trials, batches);
  report(code_type(options.precision) ? keep_to_bound(trials, reference, options)
                                      : measure_packed(trials, model, reference, options),
         samples.inputs_kept_out(), options);
  calibration.max_error = 0;
}

}  // namespace ingot::builder
