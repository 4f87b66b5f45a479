// Each channel of a tensor may have a step of its own, since a layer takes those into its weights.
#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/parallel.h"
#include "ir/build.h"
#include "ir/ops/error_feedback.h"
#include "ir/ops/weight_codes.h"
#include "passes/quantize/choose_layers.h"
#include "passes/quantize/codes.h"
#include "passes/quantize/filter_table.h"

namespace ingot {
namespace {

using Steps = std::vector<float>;

// What a channel's code c stands for: (c - zero) * step.
struct Scaling {
  Steps steps;
  DType type = DType::u8;
  double zero = 0;
};

// Without the axis, if all are the same.
Value along_axis(Graph& graph, const Steps& numbers, int axis, int rank) {
  const bool is_uniform = std::ranges::count(numbers, numbers[0]) == std::ssize(numbers);
  Sizes shape(rank, 1);
  if (!is_uniform) shape[axis] = std::ssize(numbers);
  const Array array = Array::allocate(DType::f32, shape);
  std::copy_n(numbers.begin(), array.count(), array.as<float>());
  return constant(graph, array);
}

Scaling scaling_for(const Site& site, const TensorRange& range, DType type, bool is_signed) {
  const std::int64_t channels = site.value.dim(1).value();
  const auto is_positive = [](float x) { return x > 0 && std::isfinite(x); };
  const bool has_scales =
      std::ssize(range.channel_scales) == channels && std::ranges::all_of(range.channel_scales, is_positive);
  if (!(range.low <= range.high) || !std::isfinite(range.high - range.low) ||
      (!range.channel_scales.empty() && !has_scales)) {
    fail(Code::bad_argument,
         "the range of '{}' is from {} to {}, with {} scales for its {} channels; calibrate again", site.name,
         range.low, range.high, range.channel_scales.size(), channels);
  }
  const float low = std::min(range.low, 0.0F);
  const float high = std::max(range.high, 0.0F);
  Scaling scaling{.type = is_float(type) ? type : is_signed ? DType::i8 : DType::u8};
  float step =
      scaling.type == DType::u8 ? (high - low) / 255 : std::max(high, -low) / largest_code(scaling.type);
  // Calibration saw only zeros there.
  if (step < 1e-20F) step = 1 / largest_code(scaling.type);
  if (scaling.type == DType::u8) scaling.zero = std::round(-low / step);
  scaling.steps = has_scales ? range.channel_scales : Steps(channels, 1);
  for (float& own : scaling.steps) own *= step;
  return scaling;
}

// In the shape in which it is computed, where the quantisation can join a normalisation's region.
Value quantize_at_source(Value x, Value steps, Value zero, DType to) {
  const ViewChain chain(x);
  const std::optional<PerAxis> own_steps =
      chain.is_invertible() ? as_per_axis(undo_views(chain, broadcast_to(steps, x.shape()))) : std::nullopt;
  if (!own_steps) return quantize(x, steps, zero, to, false);
  return apply_views(chain, quantize(chain.root, own_steps->aligned(chain.root.rank()), zero, to, false));
}

class Inserter {
 public:
  Inserter(Graph& graph, const Quantization& quantization, const QuantizedKernels& kernels, Reasons& reasons)
      : graph_(graph),
        quantization_(quantization),
        reasons_(reasons),
        sites_(graph),
        choice_(choose_layers(graph, sites_, quantization, kernels, reasons)) {}

  void run() {
    for (const Node* node : graph_.nodes()) {
      for (const Value value : node->outputs()) {
        if (choice_.coded.contains(value)) scalings_[value] = scaling_of(value);
      }
    }
    measure_filters();
    rewrite(graph_, [&](const Node& node, const Values& inputs) {
      Values results = graph_.add(node.op, inputs);
      if (filter_steps_.contains(&node)) results[0] = quantized_layer(node, inputs[1], results[0]);
      for (int i = 0; i < std::ssize(results); ++i) {
        if (choice_.coded.contains(node.output(i))) results[i] = encode(node.output(i), results[i]);
      }
      return results;
    });
  }

 private:
  Scaling scaling_of(Value value) const {
    if (const Site* site = sites_.find(value))
      return scaling_for(*site, quantization_.ranges.at(site->name), quantization_.type,
                         choice_.is_signed.contains(value));
    Scaling scaling = scalings_.at(value.node->inputs[0]);
    for (const Value part : std::span(value.node->inputs).subspan(1)) {
      const Steps& more = scalings_.at(part).steps;
      scaling.steps.insert(scaling.steps.end(), more.begin(), more.end());
    }
    if (const auto* cut = producer<Slice>(value); cut != nullptr && cut->axis == 1) {
      Steps taken(cut->size.value());
      for (std::int64_t i = 0; i < std::ssize(taken); ++i)
        taken[i] = scaling.steps[cut->start.value() + i * cut->step.value()];
      scaling.steps = taken;
    }
    return scaling;
  }

  void measure_filters() {
    // Fewer than a float has, so that weights that come back from their quantised values give the same step.
    constexpr int kStepBits = 16;
    std::vector<const Node*> layers = sites_.layers();
    std::erase_if(layers, [&](const Node* layer) { return !choice_.layers.contains(layer); });
    Values filters;
    for (const Node* layer : layers) filters.push_back(filters_of(*layer));
    std::vector<Steps> steps(layers.size());
    run_in_parallel(layers.size(), [&](size_t i) {
      const FilterTable table(filters[i], layers[i]->inputs[0].dim(1).value());
      for (std::int64_t filter = 0; table.is_finite() && filter < table.filters(); ++filter) {
        const float largest = table.largest(filter, scalings_.at(layers[i]->inputs[0]).steps);
        steps[i].push_back(
            with_fraction_bits(std::max(largest / largest_code(quantization_.type), 1e-30F), kStepBits));
      }
    });
    for (size_t i = 0; i < layers.size(); ++i) {
      explain(*layers[i], steps[i].empty() ? "its weights are not finite" : "it is calibrated", reasons_);
      if (!steps[i].empty()) filter_steps_[layers[i]] = std::move(steps[i]);
    }
  }

  // Records the codes of `old`, and gives what its readers in float are to read.
  Value encode(Value old, Value reals) {
    const Scaling& scaling = scalings_.at(old);
    const Value steps = along_axis(graph_, scaling.steps, 1, old.rank());
    const Value zero = scalar(graph_, DType::f32, scaling.zero);
    if (sites_.is_derived(old)) {
      Values sources;
      for (const Value source : old.node->inputs) sources.push_back(codes_.at(source));
      codes_[old] = graph_.add(old.node->op, sources)[0];
    } else {
      codes_[old] = quantize_at_source(reals, steps, zero, scaling.type);
    }
    if (!choice_.replaced.contains(old)) return reals;
    const Value restored = cast(dequantize(codes_[old], steps, zero), old.dtype());
    if (!quantization_.is_switched_on) return restored;
    const Node* owner = owner_of(old);
    return owner != nullptr ? select(quantization_.is_switched_on(*owner), restored, reals) : reals;
  }

  // The activations' steps, as [filters or 1, channels of a group, ...].
  Value steps_by_filter(const Steps& steps, Value filters) const {
    const std::int64_t channels = filters.dim(1).value();
    const Value row = along_axis(graph_, steps, 1, filters.rank());
    if (row.dim(1) == 1 || channels == std::ssize(steps)) return row;
    const std::int64_t groups = std::ssize(steps) / channels;
    Dims shape(filters.rank(), 1);
    shape[0] = filters.dim(0);
    shape[1] = channels;
    return reshape(
        broadcast_to(reshape(row, {groups, 1, channels}), {groups, shape[0].value() / groups, channels}),
        shape);
  }

  // Null if there is none, or if each filter reads only some of the channels.
  Value covariance_for(Value input, Value filters) const {
    const Site* site = sites_.find(input);
    if (site == nullptr || filters.dim(1) != input.dim(1)) return {};
    const std::span<const std::int8_t> bytes = covariance_of(*site, quantization_.ranges);
    if (bytes.empty()) return {};
    const Array array = Array::allocate(DType::i8, {std::ssize(bytes)});
    std::ranges::copy(bytes, array.as<std::int8_t>());
    return constant(graph_, array);
  }

  // The layer whose switch decides whether the other readers of a tensor get it rounded.
  const Node* owner_of(Value value) const {
    const auto shortcut = std::ranges::find(sites_.shortcuts(), value, &Sites::Shortcut::value);
    if (shortcut != sites_.shortcuts().end()) return shortcut->convolution;
    const Site* site = sites_.find(value);
    return site != nullptr && !site->layers.empty() ? site->layers.front() : nullptr;
  }

  Value quantized_layer(const Node& layer, Value weights, Value in_float) {
    const Scaling& scaling = scalings_.at(layer.inputs[0]);
    const Value filters = as_filters(layer, cast(weights, DType::f32));
    const Value steps = along_axis(graph_, filter_steps_.at(&layer), 0, filters.rank());
    Values operands{filters, steps_by_filter(scaling.steps, filters), 1 / steps};
    if (const Value covariance = covariance_for(layer.inputs[0], filters)) operands.push_back(covariance);
    const Value codes = graph_.emit(RoundWeights(quantization_.type), operands);
    const Value right = from_filters(layer, dequantize(codes, steps, {}));
    const Value left =
        dequantize(codes_.at(layer.inputs[0]), scalar_like(steps, 1), scalar_like(steps, scaling.zero));
    const Value result = cast(graph_.add(layer.op, {left, right})[0], in_float.dtype());
    return quantization_.is_switched_on ? select(quantization_.is_switched_on(layer), result, in_float)
                                        : result;
  }

  Graph& graph_;
  const Quantization& quantization_;
  Reasons& reasons_;
  Sites sites_;
  LayerChoice choice_;
  // By the values and nodes of the graph as it was.
  std::unordered_map<Value, Scaling> scalings_;
  std::unordered_map<Value, Value> codes_;
  std::unordered_map<const Node*, Steps> filter_steps_;
};

}  // namespace

float largest_code(DType type) {
  return static_cast<float>(is_float(type) ? largest_finite(type)
                                           : static_cast<double>(highest_integer(type)));
}

void insert_quantization(Graph& graph, const Quantization& quantization, const QuantizedKernels& kernels,
                         Reasons& reasons) {
  Inserter(graph, quantization, kernels, reasons).run();
}

}  // namespace ingot
