#include "builder/calibration/statistics.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/error.h"
#include "ir/build.h"
#include "passes/quantize/quantization_sites.h"

namespace ingot::builder {
namespace {

// Of each tensor and batch. The channels' extremes stand for the tail that these miss.
constexpr std::int64_t kSampled = 8192;
// The same, of whole rows of channels, for each direction of the covariance.
constexpr std::int64_t kRowsPerDirection = 8;

Value random_positions(Graph& graph, int axis) {
  std::mt19937 random(axis);
  const Array numbers = Array::allocate(DType::i32, {kSampled});
  std::generate_n(numbers.as<std::int32_t>(), kSampled, [&] { return random() >> 1; });
  return constant(graph, numbers);
}

// The count of its elements; the lowest, the highest and the sum of squares of each channel; some rows of
// channels; and the samples.
Value summary_of(Value tensor, std::int64_t rows, Values& positions) {
  Graph& graph = tensor.graph();
  const Value x = cast(tensor, DType::f32);
  std::vector<int> others;
  std::vector<AxisIndex> picks;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != 1) others.push_back(axis);
    if (axis == std::ssize(positions)) positions.push_back(random_positions(graph, axis));
    picks.emplace_back(
        binary(ScalarOp::rem, positions[axis], dim_tensor(graph, {x.dim(axis)}, {}, DType::i32)));
  }
  std::vector<AxisIndex> row_picks(picks.size(), 1);
  for (const int axis : others)
    row_picks[axis] = unsqueeze(slice(std::get<Value>(picks[axis]), 0, 0, rows), 1);
  const auto by_channel = [&](ScalarOp op, Value terms) {
    return reshape(reduce(op, terms, others), {x.dim(1)});
  };
  return concat(
      {cast(dim_vector(graph, {product(x.shape())}), DType::f32), by_channel(ScalarOp::reduce_min, x),
       by_channel(ScalarOp::reduce_max, x), by_channel(ScalarOp::reduce_sum, x * x),
       reshape(gather(x, row_picks, {rows, x.dim(1)}), {x.dim(1) * rows}), gather(x, picks, {kSampled})},
      0);
}

void add_summary(std::span<const float> summary, std::int64_t sketch_width, Distribution& seen) {
  const std::int64_t rows = kRowsPerDirection * sketch_width;
  const double count = summary[0];
  const size_t channels = (summary.size() - 1 - kSampled) / (3 + rows);
  seen.lowest.resize(channels);
  seen.highest.resize(channels);
  seen.squares.resize(channels);
  seen.count += count;
  for (size_t c = 0; c < channels; ++c) {
    const float lowest = summary[1 + c];
    const float highest = summary[1 + channels + c];
    seen.lowest[c] = std::min(seen.lowest[c], lowest);
    seen.highest[c] = std::max(seen.highest[c], highest);
    seen.squares[c] += summary[1 + 2 * channels + c];
    seen.count_in(lowest, 1);
    seen.count_in(highest, 1);
  }
  if (!seen.covariance) seen.covariance.emplace(channels, sketch_width);
  seen.covariance->add(summary.subspan(1 + 3 * channels, rows * channels));
  for (const float sample : summary.last(kSampled)) seen.count_in(sample, count / kSampled);
}

}  // namespace

Statistics::Statistics(const Trials& trials, bool packs_weights)
    : sketch_width_(CovarianceSketch::kUnit * (packs_weights ? 4 : 1)) {
  std::unique_ptr<Graph> graph = trials.graph();
  const Sites sites(*graph);
  graph->outputs.clear();
  Values positions;
  for (const Site& site : sites.all()) {
    if (!site.name.empty())
      graph->add_output(site.name, summary_of(site.value, kRowsPerDirection * sketch_width_, positions));
  }
  if (!graph->outputs.empty()) context_ = trials.in_float(std::move(graph));
}

void Statistics::add(const Batch& batch) {
  if (!context_) return;
  for (const auto& [name, array] : run_batch(*context_, batch)) {
    const std::span<const float> summary(array.as<float>(), array.count());
    if (summary[0] == 0) continue;
    if (!std::ranges::all_of(summary, [](float x) { return std::isfinite(x); }))
      fail(Code::bad_argument,
           "on the calibration data, '{}' holds a NaN or an infinity; use inputs that the model runs on",
           name);
    add_summary(summary, sketch_width_, sites_[name]);
  }
}

const Distribution* Statistics::find(const std::string& site) const {
  const auto found = sites_.find(site);
  return found != sites_.end() ? &found->second : nullptr;
}

}  // namespace ingot::builder
