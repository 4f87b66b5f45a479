#include "passes/precision/weight_sizes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/dtype.h"
#include "base/parallel.h"
#include "ir/evaluate.h"
#include "ir/ops/products.h"
#include "ir/ops/views.h"

namespace ingot {
namespace {

// Magnitudes order as their bits do, with NaN on top; and a maximum of integers is vectorised.
double largest_among(std::span<const float> numbers) {
  constexpr std::uint32_t kMagnitude = 0x7fffffff;
  constexpr std::uint32_t kInfinity = 0x7f800000;
  std::uint32_t largest = 0;
  for (const float number : numbers)
    largest = std::max(largest, std::bit_cast<std::uint32_t>(number) & kMagnitude);
  return std::bit_cast<float>(std::min(largest, kInfinity));
}

// In several chains, so that it is vectorised.
float sum_of_squares(std::span<const float> numbers) {
  constexpr size_t kChains = 16;
  float sums[kChains] = {};
  size_t i = 0;
  for (; i + kChains <= numbers.size(); i += kChains) {
    for (size_t k = 0; k < kChains; ++k) sums[k] += numbers[i + k] * numbers[i + k];
  }
  for (; i < numbers.size(); ++i) sums[0] += numbers[i] * numbers[i];
  return std::reduce(std::begin(sums), std::end(sums));
}

Array in_dense_f32(const Array& array) {
  const Array converted = array.converted(DType::f32);
  return converted.is_dense() ? converted : converted.dense();
}

LayerGain measure_layer(const Node& layer) {
  Array weights = evaluate_constant(layer.inputs[1]);
  bool filters_lead = layer.op->filter_axis(layer) == 0;
  // A matrix is read in the order in which it lies.
  if (!filters_lead && weights.transposed(AxisOrder{1, 0}).is_dense()) {
    weights = weights.transposed(AxisOrder{1, 0});
    filters_lead = true;
  }
  weights = in_dense_f32(weights);
  const std::span<const float> all(weights.as<float>(), weights.count());
  const size_t row_length = all.size() / weights.shape[0];

  std::vector<float> squares(filters_lead ? weights.shape[0] : row_length);
  double largest = 0;
  for (std::int64_t index = 0; index < weights.shape[0]; ++index) {
    const std::span<const float> row = all.subspan(index * row_length, row_length);
    largest = std::max(largest, largest_among(row));
    if (filters_lead) squares[index] = sum_of_squares(row);
    for (size_t i = 0; !filters_lead && i < row_length; ++i) squares[i] += row[i] * row[i];
  }
  if (std::isinf(largest)) return {1, 1, largest};
  std::ranges::sort(squares);
  return {std::sqrt(squares[squares.size() / 2]), std::sqrt(squares.back()), largest};
}

}  // namespace

WeightSizes::WeightSizes(const Graph& graph) {
  std::vector<const Node*> layers = graph.nodes();
  std::erase_if(layers,
                [](const Node* node) { return !is_layer(*node) || node->inputs[1].dtype() != DType::f32; });
  std::vector<LayerGain> gains(layers.size());
  run_in_parallel(layers.size(), [&](size_t i) { gains[i] = measure_layer(*layers[i]); });
  for (size_t i = 0; i < layers.size(); ++i) gains_[layers[i]] = gains[i];
}

// A layer in the body of a composite is met only now.
const LayerGain& WeightSizes::gain_of(const Node& layer) const {
  const auto known = gains_.find(&layer);
  return known != gains_.end() ? known->second : gains_[&layer] = measure_layer(layer);
}

const ConstantSize& WeightSizes::size_of(Value constant) const {
  const Value root = ViewChain(constant).root;
  if (const auto known = sizes_.find(root); known != sizes_.end()) return known->second;
  const Array array = in_dense_f32(evaluate_constant(root));
  const std::span<const float> all(array.as<float>(), array.count());
  const double squares = sum_of_squares(all);
  const double typical =
      std::isfinite(squares) && !all.empty() ? std::sqrt(squares / static_cast<double>(all.size())) : 1;
  return sizes_[root] = {typical, largest_among(all)};
}

}  // namespace ingot
