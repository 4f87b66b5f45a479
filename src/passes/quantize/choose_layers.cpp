#include "passes/quantize/choose_layers.h"

#include <algorithm>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/quantized.h"
#include "passes/passes.h"

namespace ingot {
namespace {

// The layer as a product of codes, for the back end to look at. Nothing evaluates it.
const Node& with_codes(const Node& layer, DType type) {
  Graph& graph = *layer.graph;
  const Value codes = saturate(cast(layer.inputs[0], DType::f32), is_float(type) ? type : DType::u8);
  return *graph.add(layer.op, {codes, full(graph, layer.inputs[1].shape(), type, 1)})[0].node;
}

// Whether it is the end of a normalisation, or of anything else that no epilogue can hold.
bool is_region(Value value, int levels = 6) {
  const auto* map = producer<Map>(value);
  if (map == nullptr || value.is_constant()) return false;
  if (!map->reduced_axes.empty()) return true;
  const auto leads_to_one = [&](Value input) { return is_region(ViewChain(input).root, levels - 1); };
  const auto is_product_result = [](Value input) { return ViewChain(input).root.node->traits.is_product; };
  return levels > 0 && std::ranges::none_of(value.node->inputs, is_product_result) &&
         std::ranges::any_of(value.node->inputs, leads_to_one);
}

class LayerChooser {
 public:
  LayerChooser(const Graph& graph, const Sites& sites, const Quantization& quantization,
               const QuantizedKernels& kernels, Reasons& reasons)
      : uses_(graph), sites_(sites), quantization_(quantization), kernels_(kernels), reasons_(reasons) {
    for (const Node* node : graph.nodes()) {
      const auto is_feature = [&](Value input) { return features_.contains(input.node); };
      if (node->traits.is_product || std::ranges::any_of(node->inputs, is_feature)) features_.insert(node);
    }
  }

  LayerChoice choose() {
    for (const Node* layer : sites_.layers()) {
      const std::string_view objection = objection_to(*layer);
      if (objection.empty()) choice_.layers.insert(layer);
      if (!objection.empty()) explain(*layer, objection, reasons_);
    }
    // A layer that stays in float keeps its input in float, which makes the codes dearer for its neighbours.
    do {
      find_coded();
    } while (drop_dear_layers());
    choose_signs();
    return std::move(choice_);
  }

 private:
  const TensorRange* range_of(const Site& site) const {
    const auto found = quantization_.ranges.find(site.name);
    return found != quantization_.ranges.end() ? &found->second : nullptr;
  }

  std::string_view objection_to(const Node& layer) const {
    const Node& trial = with_codes(layer, quantization_.type);
    if (!kernels_.has_kernel(trial)) return kNoKernel;
    if (!kernels_.gains(trial, CodeSource::epilogue)) return kSlowerQuantized;
    if (const std::string_view reason = quantization_.objection(layer); !reason.empty()) return reason;
    const auto has_range = [&](const Site* site) { return range_of(*site) != nullptr; };
    return std::ranges::all_of(sites_.behind(layer.inputs[0]), has_range) ? "" : "its input has no range";
  }

  void mark(Value value, std::unordered_set<Value>& marked) const {
    if (!marked.insert(value).second || !sites_.is_derived(value)) return;
    for (const Value source : value.node->inputs) mark(source, marked);
  }

  // Residual additions, gates, pools and norms before a ReLU bear a small error. A logarithm, a quotient or a
  // comparison may not.
  bool bears_rounding(const Node* reader, int levels = 6) const {
    const Map* map = reader != nullptr ? reader->as<Map>() : nullptr;
    if (map == nullptr || levels == 0 || !quantization_.objection(*reader).empty()) return false;
    const auto varies = [](Value input) { return !ViewChain(input).root.is_constant(); };
    switch (map->program.code.back().op) {
      case ScalarOp::max:
      case ScalarOp::min:
      case ScalarOp::sigmoid:
      case ScalarOp::reduce_sum:
      case ScalarOp::reduce_max: return true;
      case ScalarOp::add:
      case ScalarOp::sub:
      case ScalarOp::mul:
        if (std::ranges::count_if(reader->inputs, varies) > 1) return true;
        break;
      default:
        if (!map->program.is_conversion() || !is_float(map->dtype())) return false;
    }
    const auto bears_it = [&](const Use& use) { return bears_rounding(use.node, levels - 1); };
    return sites_.find(reader->output()) != nullptr ||
           std::ranges::all_of(uses_.direct(reader->output()), bears_it);
  }

  // Those who read a convolution's features convert the codes as they go. The model's own input keeps its
  // digits, and so does a transformer's residual stream.
  bool can_take_codes(const Node* reader, int input, Value value) const {
    if (reader == nullptr) return false;
    if (input == 0 && choice_.layers.contains(reader)) return true;
    if (sites_.is_derived(reader->output()) && choice_.coded.contains(reader->output())) return true;
    const Site* site = sites_.find(value);
    if (site != nullptr && !site->is_picture) return false;
    return features_.contains(value.node) && bears_rounding(reader);
  }

  // Whether the sum that it goes into is rounded too, and about as coarsely.
  bool is_rounded_anyway(Value shortcut) const {
    constexpr float kMostCoarser = 4;
    const TensorRange* own = range_of(*sites_.find(shortcut));
    for (Value value = shortcut; own != nullptr;) {
      const Node* reader = uses_.sole_reader(value);
      if (reader == nullptr || reader->as<Map>() == nullptr) return false;
      value = reader->output();
      if (!choice_.replaced.contains(value)) continue;
      const TensorRange& sum = *range_of(*sites_.find(value));
      const float scale = sum.channel_scales.empty() ? 1 : std::ranges::min(sum.channel_scales);
      return own->high - own->low <= kMostCoarser * scale * (sum.high - sum.low);
    }
    return false;
  }

  void find_coded() {
    choice_.coded.clear();
    for (const Node* layer : choice_.layers) mark(layer->inputs[0], choice_.coded);
    in_float_.clear();
    for (const Value value : choice_.coded) {
      const auto takes_codes = [&](const Use& use) { return can_take_codes(use.node, use.input, value); };
      if (!std::ranges::all_of(uses_.direct(value), takes_codes)) mark(value, in_float_);
    }
    choice_.replaced.clear();
    for (const Value value : choice_.coded) {
      const auto is_replaced = [&](const Site* site) { return !in_float_.contains(site->value); };
      if (std::ranges::all_of(sites_.behind(value), is_replaced)) choice_.replaced.insert(value);
    }
    for (const auto& [value, convolution] : sites_.shortcuts()) {
      if (!choice_.layers.contains(convolution) || !is_rounded_anyway(value)) continue;
      choice_.coded.insert(value);
      choice_.replaced.insert(value);
    }
  }

  // Whether the step that computes it can store its codes instead.
  bool is_free(const Site& site) const {
    if (kernels_.regions_store_twice && is_region(rearranged_from(site.value))) return true;
    if (in_float_.contains(site.value)) return false;
    Value value = site.value;
    while (value.node->traits.rearranges) {
      value = value.node->inputs[0];
      if (uses_.direct(value).size() > 1) return false;
    }
    return value.node->op->region() != nullptr || value.node->traits.takes_epilogue ||
           kernels_.stores_codes(*value.node);
  }

  bool drop_dear_layers() {
    const auto is_dear = [&](const Node* layer) {
      const auto is_free_site = [&](const Site* site) { return is_free(*site); };
      if (std::ranges::all_of(sites_.behind(layer->inputs[0]), is_free_site) ||
          kernels_.gains(with_codes(*layer, quantization_.type), CodeSource::own_step))
        return false;
      explain(*layer, "quantising its input would cost more than 8 bits save", reasons_);
      return true;
    };
    return std::erase_if(choice_.layers, is_dear) > 0;
  }

  // The parts of a concatenation have one type.
  void choose_signs() {
    for (bool has_changed = true; has_changed;) {
      const size_t before = choice_.is_signed.size();
      for (const Node* layer : choice_.layers) {
        const std::vector<const Site*> group = sites_.behind(layer->inputs[0]);
        const auto is_signed = [&](const Site* site) {
          return site->has_plain_zero &&
                 (range_of(*site)->low < 0 || choice_.is_signed.contains(site->value));
        };
        if (std::ranges::none_of(group, is_signed)) continue;
        for (const Site* site : group) choice_.is_signed.insert(site->value);
      }
      has_changed = choice_.is_signed.size() != before;
    }
  }

  Uses uses_;
  const Sites& sites_;
  const Quantization& quantization_;
  const QuantizedKernels& kernels_;
  Reasons& reasons_;
  LayerChoice choice_;
  std::unordered_set<const Node*> features_;  // What comes after some product.
  std::unordered_set<Value> in_float_;
};

}  // namespace

LayerObjection objection_to_layers(std::vector<std::string> keep_f32, std::vector<std::string> keep_float) {
  return [keep_f32 = std::move(keep_f32),
          keep_float = std::move(keep_float)](const Node& layer) -> std::string_view {
    for (const int origin : layer.origins) {
      if (std::ranges::count(keep_f32, layer.graph->origin_name(origin)) > 0) return "it is kept in FP32";
      if (std::ranges::count(keep_float, layer.graph->origin_name(origin)) > 0)
        return "the outputs are too sensitive to it";
    }
    return {};
  };
}

LayerChoice choose_layers(const Graph& graph, const Sites& sites, const Quantization& quantization,
                          const QuantizedKernels& kernels, Reasons& reasons) {
  return LayerChooser(graph, sites, quantization, kernels, reasons).choose();
}

}  // namespace ingot
