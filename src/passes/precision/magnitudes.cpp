#include "passes/precision/magnitudes.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/dtype.h"
#include "ir/ops/map.h"
#include "ir/ops/products.h"
#include "ir/ops/views.h"

namespace ingot {
namespace {

// Errors compound from layer to layer. Further from a norm than this, a tensor is taken to be of ordinary
// size, as training leaves it, unless the weights have already made it notable.
constexpr int kTrustedLayers = 3;
constexpr double kNotable = 64;
// A literal of this size is a mask's fill, and says nothing of the values beside it.
constexpr double kLeastFill = 1e4;
// Keeps the estimate's own arithmetic finite.
constexpr double kSmallest = 1e-30;
constexpr double kLargest = 1e30;

Magnitude sized(Magnitude like, double typical, double peak) {
  like.typical = std::clamp(typical, kSmallest, kLargest);
  like.peak = std::clamp(peak, like.typical, kLargest);
  like.spike = like.is_statistic ? 0 : std::min(like.spike, kLargest);

  return like;
}

Magnitude of_number(double typical, double peak) { return sized({.is_statistic = true}, typical, peak); }

// The origins of a function of both.
Magnitude mixed(const Magnitude& a, const Magnitude& b) {
  return {.spike = std::max(a.spike, b.spike),
          .layers_since_norm = std::min(a.layers_since_norm, b.layers_since_norm),
          .is_feature = a.is_feature || b.is_feature,
          .counts = a.counts || b.counts,
          .is_statistic = a.is_statistic && b.is_statistic};
}

bool is_fill(const Magnitude& x) { return x.is_statistic && !x.is_feature && x.peak >= kLeastFill; }

Magnitude either_of(const Magnitude& a, const Magnitude& b) {
  if (is_fill(a) != is_fill(b)) return is_fill(a) ? b : a;
  return sized(mixed(a, b), std::max(a.typical, b.typical), std::max(a.peak, b.peak));
}

Magnitude product_of(const Magnitude& a, const Magnitude& b) {
  Magnitude result = sized(mixed(a, b), a.typical * b.typical, a.peak * b.peak);
  const auto normalises = [](const Magnitude& x) { return x.is_statistic && x.is_feature; };
  if (normalises(a) != normalises(b)) {
    result.layers_since_norm = 0;
    result.spike = 0;
  } else if (result.spike > 0) {
    result.spike = std::min(std::max(a.spike, a.peak) * std::max(b.spike, b.peak), kLargest);
  }
  return result;
}

Magnitude power_of(const Magnitude& x, double exponent) {
  // A statistic has no channels, and a divisor is harmful where it is small.
  const double peak = x.is_statistic || exponent < 0 ? x.typical : x.peak;
  return sized(x, std::pow(x.typical, exponent), std::pow(peak, exponent));
}

Magnitude limited(Magnitude x, double most) {
  x.spike = std::min(x.spike, most);
  return sized(x, std::min(x.typical, most), std::min(x.peak, most));
}

Magnitude bounded(const Magnitude& x) {
  return {.layers_since_norm = x.layers_since_norm, .is_feature = x.is_feature};
}

double expected(const Dim& size) { return static_cast<double>(std::max<std::int64_t>(size.typical(), 1)); }

// `x` has the magnitudes of the earlier instructions. `row_length` is for a reduction.
Magnitude of_instruction(const Program& program, const Instruction& at, const std::vector<Magnitude>& x,
                         double row_length) {
  const auto argument = [&](int i) { return x[at.args[i]]; };
  const auto literal = [&](int i) -> std::optional<double> {
    const Instruction& source = program.code[at.args[i]];
    return source.op == ScalarOp::literal ? std::optional(source.real) : std::nullopt;
  };
  switch (at.op) {
    case ScalarOp::literal: {
      const double size = std::abs(is_float(at.type) ? at.real : static_cast<double>(at.integer));
      return std::isnan(size) ? Magnitude() : of_number(size, size);
    }
    case ScalarOp::size: return of_number(expected(at.size), 0);
    case ScalarOp::add:
    case ScalarOp::sub:
      return sized(mixed(argument(0), argument(1)), std::hypot(argument(0).typical, argument(1).typical),
                   std::hypot(argument(0).peak, argument(1).peak));
    case ScalarOp::mul: return product_of(argument(0), argument(1));
    case ScalarOp::div: return product_of(argument(0), power_of(argument(1), -1));
    case ScalarOp::sqrt: return power_of(argument(0), 0.5);
    case ScalarOp::pow: return literal(1) ? power_of(argument(0), *literal(1)) : bounded(argument(0));
    case ScalarOp::min:
      if (literal(1) > 0) return limited(argument(0), *literal(1));
      [[fallthrough]];
    case ScalarOp::max: return either_of(argument(0), argument(1));
    case ScalarOp::select: return either_of(argument(1), argument(2));
    case ScalarOp::reduce_sum:
    case ScalarOp::reduce_max:
    case ScalarOp::reduce_min: {
      const double terms = at.op == ScalarOp::reduce_sum ? row_length : 1;
      Magnitude total = sized(argument(0), terms * argument(0).typical, terms * argument(0).peak);
      total.is_statistic = true;
      total.is_feature = total.is_feature || !total.counts;  // So that a norm of an input is known as one.
      return total;
    }
    case ScalarOp::cast:
    case ScalarOp::round_to:
    case ScalarOp::check:
    case ScalarOp::neg:
    case ScalarOp::abs:
    case ScalarOp::floor:
    case ScalarOp::ceil:
    case ScalarOp::round:
    case ScalarOp::silu:
    case ScalarOp::gelu:
    case ScalarOp::gelu_tanh: return argument(0);
    // Curves that are bounded, or that a model applies only where they stay small.
    default: return bounded(argument(0));
  }
}

double depth_of_product(const Node& node) {
  return expected(node.op->multiply_adds(node)) / expected(product(node.types[0].shape));
}

// The graph's input that the value is, but for views and conversions.
std::optional<Value> input_behind(Value value) {
  const Value root = ViewChain(value).root;
  if (root.is_constant() || !is_float(root.dtype())) return {};
  if (root.node->is(Form::given)) return root;
  const Region* region = root.node->op->region();
  if (region == nullptr || root.node->inputs.size() != 1 || !region->program.is_conversion()) return {};
  return input_behind(root.node->inputs[0]);
}

// Whether its weights come from an input, as torch.compile gives them, and not from an earlier layer.
bool is_fed_layer(const Node& product, const Magnitude& right) {
  if (!product.op->filter_axis(product) || right.is_feature) return false;
  if (product.traits.order != Order::row_major) return true;  // A convolution.
  const std::optional<Value> data = input_behind(product.inputs[0]);
  const std::optional<Value> weights = input_behind(product.inputs[1]);
  // Two f32 matrices that are both inputs may hold any numbers.
  return weights && weights != data && (!data || weights->dtype() != DType::f32);
}

}  // namespace

bool is_shallow_product(const Node& node) {
  constexpr double kShallow = 8;
  return is_multiplied(node.role(1)) && node.traits.order == Order::row_major &&
         depth_of_product(node) < kShallow && node.inputs[0].dim(-1).is_constant();
}

Magnitudes::Magnitudes(const Graph& graph, const WeightSizes& weights) : weights_(weights) {
  for (const Node* node : graph.nodes()) estimate(*node);
}

Magnitude Magnitudes::of(Value value) const {
  const Value root = ViewChain(value).root;
  if (const auto found = known_.find(root); found != known_.end()) return found->second;
  if (!is_float(root.dtype())) return {.counts = bit_width(root.dtype()) > 8};
  if (!root.is_constant()) return {};
  const ConstantSize& size = weights_.size_of(root);
  return std::isfinite(size.largest) && size.largest < kLeastFill ? sized({}, size.typical, size.largest)
                                                                  : of_number(kLeastFill, 0);
}

void Magnitudes::estimate(const Node& node) {
  if (node.constant || node.is(Form::view) || node.is(Form::host)) return;
  if (const Region* region = node.op->region()) return estimate_region(node, *region);
  if (node.inputs.empty()) return;
  if (node.traits.is_composite && !node.traits.is_product) return estimate_by_body(node);

  Magnitude result = node.traits.is_product ? of_sums(node) : of(node.inputs[0]);
  for (size_t i = 1; node.traits.picks_elements && i < node.inputs.size(); ++i)
    result = either_of(result, of(node.inputs[i]));
  for (const Value output : node.outputs()) {
    if (is_float(output.dtype())) known_[output] = result;
  }
}

void Magnitudes::estimate_region(const Node& node, const Region& region) {
  const std::span<const Value> inputs = region_inputs(node);
  double row_length = 1;
  for (const int axis : region.reduced_axes) row_length *= expected(inputs.empty() ? 1 : inputs[0].dim(axis));

  std::vector<Magnitude> values;
  for (const Instruction& at : region.program.code) {
    if (at.op == ScalarOp::accumulator) {
      values.push_back(of_sums(node));
    } else if (at.op == ScalarOp::load) {
      values.push_back(of(inputs[at.input]));
      // A table of embeddings is as good as a layer.
      if (!at.args.empty() && is_float(at.type) && inputs[at.input].is_constant())
        values.back().is_feature = true;
    } else {
      values.push_back(of_instruction(region.program, at, values, row_length));
    }
  }
  for (int i = 0; i < std::ssize(region.stores); ++i) known_[node.output(i)] = values[region.stores[i].value];
}

void Magnitudes::estimate_by_body(const Node& node) {
  const int first_new = node.graph->node_count();
  const Values results = node.op->expand(node.inputs);
  const std::function<void(const Node&)> visit = [&](const Node& inner) {
    if (known_.contains(inner.output()) ||
        (inner.id < first_new && inner.op->region() == nullptr && !inner.is(Form::view)))
      return;
    for (const Value input : inner.inputs) {
      if (std::ranges::count(node.inputs, input) == 0) visit(*input.node);
    }
    estimate(inner);
  };
  for (int i = 0; i < std::ssize(results); ++i) {
    visit(*results[i].node);
    known_[node.output(i)] = of(results[i]);
  }
}

Magnitude Magnitudes::of_sums(const Node& product) const {
  // Weights that sum to about 1, as a softmax gives them, make an average.
  constexpr double kSumOfWeights = 4;
  // Two activations may be correlated, and nothing trained their product to stay small.
  constexpr double kUnknownScale = 256;

  Magnitude left = of(product.inputs[0]);
  // A quantised layer was calibrated, and a recurrent cell is bounded.
  if (product.inputs[0].dtype() != DType::f32 || !is_multiplied(product.role(1)) || product.types.size() > 1)
    return {.is_feature = true};
  if (product.role(1) == Role::matrix) return of(product.inputs[2]);  // An attention averages its values.

  Magnitude sums;
  if (is_layer(product) || is_fed_layer(product, of(product.inputs[1]))) {
    if (left.layers_since_norm >= kTrustedLayers && left.typical < kNotable) left.typical = 1;
    // Trained weights keep the size of what they multiply.
    const LayerGain gain =
        is_layer(product) ? weights_.gain_of(product) : LayerGain{.typical = 1, .highest = 1};
    sums = sized(left, left.typical * gain.typical, left.typical * gain.highest);
    // A normalised row's length is the root of its size. Later on, a spike is one element.
    sums.spike = left.layers_since_norm == 0 ? sums.peak * std::sqrt(depth_of_product(product))
                                             : left.spike * gain.largest_weight;
    if (left.layers_since_norm >= kTrustedLayers) sums.spike = 0;
    sums.layers_since_norm = std::min(left.layers_since_norm + 1, Magnitude::kFar);
  } else {
    const Magnitude right = of(product.inputs[1]);
    const double depth = depth_of_product(product);
    const bool averages =
        is_shallow_product(product) || depth * std::min(left.typical, right.typical) <= kSumOfWeights;
    const double growth = depth * (averages ? 1 : kUnknownScale);
    sums = sized(mixed(left, right), growth * left.typical * right.typical,
                 growth * std::max(left.peak * right.typical, left.typical * right.peak));
  }
  sums.is_statistic = false;
  sums.is_feature = sums.is_feature || !is_shallow_product(product);
  return sums;
}

}  // namespace ingot
