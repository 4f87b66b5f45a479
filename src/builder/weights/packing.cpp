#include "builder/weights/packing.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/dtype.h"
#include "base/parallel.h"
#include "builder/precision.h"
#include "builder/weights/block_rounding.h"
#include "ir/ops/control.h"
#include "ir/ops/products.h"
#include "ir/ops/sources.h"
#include "passes/match/patterns.h"
#include "passes/quantize/quantization.h"
#include "passes/quantize/quantization_sites.h"

namespace ingot::builder {
namespace {

constexpr std::int64_t kSmallestBlock = 32;

// An initializer that is a matrix product's weights.
struct Packable {
  std::string name;
  Array filters;  // [filters, depth]
  bool filters_are_columns = true;
  std::span<const std::int8_t> covariance;
};

class PackableFinder {
 public:
  explicit PackableFinder(const Options& options)
      : ranges_(options.calibration.ranges),
        objection_(objection_to_layers(options.keep_fp32, options.calibration.float_layers)) {}

  void search(const Graph& graph) {
    const Sites sites(graph);
    for (const Node* node : graph.nodes()) {
      for (int i = 0; i < std::ssize(node->inputs) && !node->constant; ++i) {
        std::optional<Packable> matrix = matrix_behind(node->inputs[i]);
        if (node->as<MatMul>() == nullptr || i != 1 || !matrix) {
          note_other_use(node->inputs[i]);
          continue;
        }
        if (!objection_(*node).empty()) in_float_.insert(matrix->name);
        if (const Site* site = sites.find(node->inputs[0]))
          matrix->covariance = covariance_of(*site, ranges_);
        found_.try_emplace(matrix->name, *matrix);
      }
      if (!node->is(Form::host)) continue;
      for (const std::shared_ptr<Graph>& inner : graphs_run_by(*node)) search(*inner);
    }
  }

  std::vector<Packable> found() const {
    std::vector<Packable> all;
    for (const auto& [name, matrix] : found_) {
      if (!in_float_.contains(name)) all.push_back(matrix);
    }
    return all;
  }
  bool has_other_use(const std::string& name) const { return used_otherwise_.contains(name); }

 private:
  static std::optional<Packable> matrix_behind(Value weights) {
    // Smaller ones save nothing worth their error.
    constexpr std::int64_t kFewestWeights = 4096;
    if (!weights.is_constant() || weights.rank() != 2) return std::nullopt;
    weights = skip_conversions(weights);
    const bool is_transposed = producer<Transpose>(weights) != nullptr;
    const auto* stored =
        producer<Constant>(is_transposed ? skip_conversions(weights.node->inputs[0]) : weights);
    if (stored == nullptr || stored->initializer.empty()) return std::nullopt;
    const Array filters = is_transposed ? stored->array : stored->array.transposed(std::array{1, 0});
    const bool is_packable = arithmetic_type(filters.dtype) == DType::f32 && size_of(filters.dtype) > 1 &&
                             filters.shape[1] % kSmallestBlock == 0 && filters.count() >= kFewestWeights;
    return is_packable ? std::optional(Packable{stored->initializer, filters, !is_transposed}) : std::nullopt;
  }

  void note_other_use(Value value) {
    if (!value.is_constant()) return;
    for (const Node* node : nodes_behind({&value.node, 1})) {
      if (const auto* stored = node->as<Constant>()) used_otherwise_.insert(stored->initializer);
    }
  }

  const std::map<std::string, TensorRange>& ranges_;
  LayerObjection objection_;
  std::map<std::string, Packable> found_;
  std::set<std::string> in_float_;
  std::set<std::string> used_otherwise_;
};

}  // namespace

SourceModel with_packed_weights(SourceModel model, const Options& options) {
  constexpr std::int64_t kBlockOfBytes = 128;
  const int bits = weight_bits(options.weight_precision);
  if (bits == 0) return model;
  const std::unique_ptr<Graph> graph = model.import(options);
  PackableFinder finder(options);
  finder.search(*graph);
  const std::vector<Packable> matrices = finder.found();
  if (matrices.empty() && !model.is_from_engine()) {
    api::log(options, Verbosity::note,
             "no weights are packed, since the model has no large matrix product with float weights");
  }
  if (options.progress) options.progress("rounding weights", 0, 1);
  std::vector<std::optional<onnx::PackedInitializer>> packed(matrices.size());
  run_in_parallel(matrices.size(), [&](std::size_t i) {
    const Packable& matrix = matrices[i];
    const std::int64_t depth = matrix.filters.shape[1];
    const ErrorFeedback feedback(matrix.covariance, depth, 1);
    // A table that is looked up too, as tied embeddings are, keeps 8 bits and one scale for each row.
    packed[i] = finder.has_other_use(matrix.name)
                    ? round_in_blocks(matrix.filters, 8, depth, feedback)
                    : round_in_blocks(matrix.filters, bits,
                                      bits == 4 ? kSmallestBlock : std::gcd(depth, kBlockOfBytes), feedback);
  });
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    std::optional<onnx::PackedInitializer>& own = packed[i];
    if (!own) continue;
    own->filters_are_columns = matrices[i].filters_are_columns;
    model.replace(matrices[i].name, *own);
  }
  return model;
}

}  // namespace ingot::builder
