#include "builder/calibration/sensitivity.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "builder/precision.h"
#include "ir/build.h"
#include "passes/quantize/quantization.h"
#include "passes/quantize/quantization_sites.h"

namespace ingot::builder {
namespace {

using Names = std::vector<std::string>;

// The largest of the outputs' relative errors, each over all the batches.
double error_of(const std::vector<Batch>& actual, const std::vector<Batch>& expected) {
  double worst = 0;
  for (const auto& [name, first] : expected.front()) {
    double distance = 0;
    double size = 0;
    for (size_t i = 0; i < actual.size(); ++i) {
      const std::vector<double> got = actual[i].at(name).reals();
      const std::vector<double> wanted = expected[i].at(name).reals();
      if (got.size() != wanted.size()) return INFINITY;
      for (size_t j = 0; j < got.size(); ++j) {
        if (!std::isfinite(wanted[j])) continue;
        distance += (got[j] - wanted[j]) * (got[j] - wanted[j]);
        size += wanted[j] * wanted[j];
      }
    }
    if (std::isnan(distance)) return INFINITY;
    if (distance > 0) worst = std::max(worst, std::sqrt(distance / size));
  }
  return worst;
}

std::vector<Batch> run_all(Context& context, std::span<const Batch> samples,
                           const Batch& further_inputs = {}) {
  std::vector<Batch> results;
  for (Batch sample : samples) {
    sample.insert(further_inputs.begin(), further_inputs.end());
    Batch& outputs = results.emplace_back();
    // Copies, which no memory limit counts.
    for (const auto& [name, array] : run_batch(context, sample)) outputs[name] = array.converted(DType::f64);
  }
  return results;
}

// One engine that computes each layer both ways, and has a switch for each. That spares a build for every
// layer.
class Switchboard {
 public:
  Switchboard(const Trials& trials, const Options& options) {
    std::unique_ptr<Graph> graph = trials.graph();
    const auto name_of = [&](const Node& layer) { return graph->origin_name(layer.origins.front()); };
    const Sites sites(*graph);
    for (const Node* layer : sites.layers()) layers_.push_back(name_of(*layer));
    const Value switches = graph->add_input(kSwitches, {DType::boolean, {std::ssize(layers_)}});
    const Quantization quantization{
        .type = *code_type(options.precision),
        .ranges = options.calibration.ranges,
        .objection = objection_to_layers(options.keep_fp32, options.calibration.float_layers),
        .is_switched_on = [&](const Node& layer) {
          return slice(switches, 0, std::ranges::find(layers_, name_of(layer)) - layers_.begin(), 1);
        }};
    Reasons ignored;
    insert_quantization(*graph, quantization,
                        {[](const Node&) { return true; }, [](const Node&, CodeSource) { return true; }},
                        ignored);
    context_ = trials.in_float(std::move(graph));
  }

  const Names& layers() const { return layers_; }

  std::vector<Batch> run(std::span<const Batch> samples, std::span<const std::string> quantized) {
    const Array switches = Array::zeros(DType::boolean, {std::ssize(layers_)});
    for (size_t i = 0; i < layers_.size(); ++i)
      switches.as<bool>()[i] = std::ranges::count(quantized, layers_[i]) > 0;
    return run_all(*context_, samples, {{kSwitches, switches}});
  }

 private:
  static constexpr const char* kSwitches = "ingot switches";
  Names layers_;
  std::optional<Context> context_;
};

// By the error that each causes alone, the largest first.
Names rank_layers(Switchboard& board, std::span<const Batch> samples, const std::vector<Batch>& expected,
                  const Options& options) {
  constexpr size_t kMostBatches = 12;
  samples = samples.first(std::min(samples.size(), kMostBatches));
  Names layers = board.layers();
  std::map<std::string, double> errors;
  for (const std::string& layer : layers) {
    if (options.progress) options.progress("ranking layers", errors.size(), layers.size());
    errors[layer] = error_of(board.run(samples, {&layer, 1}), expected);
  }
  std::ranges::stable_sort(layers, [&](const auto& a, const auto& b) { return errors[a] > errors[b]; });
  return layers;
}

}  // namespace

Names most_sensitive_layers(const Trials& trials, const Options& options, const std::vector<Batch>& samples) {
  const std::vector<Batch> expected = [&] {
    Context context = trials.in_float(trials.graph());
    return run_all(context, samples);
  }();
  const auto error_as_built = [&](std::span<const std::string> in_float) {
    Calibration calibration = options.calibration;
    calibration.float_layers.insert(calibration.float_layers.end(), in_float.begin(), in_float.end());
    Context context = trials.as_built(calibration);
    return error_of(run_all(context, samples), expected);
  };
  const double allowed = options.calibration.max_error;
  if (trials.is_on_target() && error_as_built({}) <= allowed) return {};

  std::optional<Switchboard> board(std::in_place, trials, options);
  Names layers = rank_layers(*board, samples, expected, options);
  if (trials.is_on_target()) board.reset();  // The limit has room for one engine.
  const auto error_without = [&](size_t count) {
    if (board) return error_of(board->run(samples, std::span(layers).subspan(count)), expected);
    return error_as_built(std::span(layers).first(count));
  };

  size_t enough = layers.size();
  for (size_t least = 0; least < enough;) {
    const size_t middle = (least + enough) / 2;
    if (error_without(middle) <= allowed) {
      enough = middle;
    } else {
      least = middle + 1;
    }
  }
  if (const double error = enough == layers.size() ? error_without(enough) : 0; error > allowed) {
    fail(Code::bad_argument,
         "with no layer quantised the error is still {:.2g}, which is over {}; allow more, or use fp32",
         error, allowed);
  }
  layers.resize(enough);
  return layers;
}

}  // namespace ingot::builder
