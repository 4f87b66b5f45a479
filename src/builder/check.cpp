#include "ingot/check.h"

#include <algorithm>
#include <cmath>

#include "api/engine_state.h"
#include "api/load.h"
#include "api/state_runner.h"
#include "base/compare.h"
#include "base/dtype.h"
#include "base/error.h"
#include "builder/compilation.h"
#include "builder/formats.h"
#include "ir/evaluate.h"
#include "ir/ops/quantized.h"

namespace ingot {
namespace {

using Tensors = std::map<std::string, Array>;

bool is_finite(const Array& array) {
  return std::ranges::all_of(array.reals(), [](double element) { return std::isfinite(element); });
}

double largest_magnitude(const Array& array) {
  double largest = 0;
  for (const double element : array.reals()) {
    if (std::isfinite(element)) largest = std::max(largest, std::abs(element));
  }
  return largest;
}

Tensors run(const Engine& engine, const api::Views& inputs) {
  Tensors outputs;
  Context context = engine.create_context();
  context.set_seed(0);  // As the reference evaluator draws.
  for (const auto& [name, tensor] : context.run(inputs)) {
    outputs[name] = Array::borrow(tensor.dtype, tensor.shape, tensor.data, tensor.owner);
  }
  return outputs;
}

class Checker {
 public:
  Checker(const Engine& engine, const api::Views& inputs, api::Views inputs_of_plan)
      : engine_(engine),
        inputs_of_plan_(std::move(inputs_of_plan)),
        inputs_(inputs),
        state_(api::state_of(engine)),
        model_(state_->file),
        options_(state_->file.manifest().options),
        nodes_(onnx::nodes_of(model_.proto())) {
    options_.device = engine.device();
    options_.state.clear();
    for (const auto& [name, view] : inputs) {
      given_[name] = Array::borrow(view.dtype, view.shape, view.data, nullptr);
      feed_[name] = builder::in_model_order(name, given_[name], options_);
    }
  }

  CheckReport check(double tolerance) {
    const Tensors actual = run(engine_, inputs_of_plan_);
    const Tensors expected = reference({});
    report_.tolerance = tolerance > 0 ? tolerance : usual_tolerance();
    std::string wrong;
    std::string undefined;
    for (const TensorInfo& output : engine_.outputs()) {
      if (!expected.contains(output.name)) continue;
      const double error = relative_difference(actual.at(output.name), expected.at(output.name));
      report_.outputs.push_back({output.name, error});
      if (error > report_.tolerance && wrong.empty()) wrong = output.name;
      if (!is_finite(expected.at(output.name))) undefined = output.name;
    }
    report_.passed = wrong.empty();
    if (wrong.empty() && undefined.empty()) return report_;

    std::vector<std::string> names;
    for (const onnx::NodeSummary& node : nodes_)
      names.insert(names.end(), node.outputs.begin(), node.outputs.end());
    options_.output_formats.clear();
    intermediates_ = reference(names);
    if (wrong.empty()) {
      explain_undefined(undefined);
    } else {
      explain_difference(wrong);
    }
    return report_;
  }

 private:
  double usual_tolerance() const {
    const auto uses = [&](DType type) {
      const auto has_it = [&](const TensorInfo& tensor) { return tensor.dtype == type; };
      return builder::parse_precision(options_.precision) == type || types_.contains(type) ||
             std::ranges::any_of(engine_.outputs(), has_it);
    };
    // The last bit of a float decides which way a code is rounded, and later layers magnify that.
    if (uses(DType::bf16) || builder::code_type(options_.precision) || is_quantized_) return 1e-1;
    return uses(DType::f16) || options_.precision == "tf32" ? 2e-2 : 1e-4;
  }

  // The named tensors; or, for no names, the model's outputs.
  Tensors reference(const std::vector<std::string>& names) {
    const std::unique_ptr<Graph> graph = model_.import_for(feed_, options_, names).graph;
    Arrays arguments;
    for (const NamedValue& input : graph->inputs) arguments.push_back(given_.at(input.name));
    const Arrays results = evaluate(*graph, arguments, [&](const Node& node, const Arrays& /*results*/) {
      for (const Type& type : node.types) types_.insert(type.dtype);
      is_quantized_ = is_quantized_ || node.as<Dequantize>() != nullptr;
    });
    Tensors tensors;
    for (std::size_t i = 0; i < results.size(); ++i) tensors[graph->outputs[i].name] = results[i];
    return tensors;
  }

  // The error of a node's outputs in an engine that ends there. What comes before is fused as it is in the
  // whole.
  double error_at(const onnx::NodeSummary& node) const {
    const auto targets = api::resolve_targets(options_);
    const builder::Compilation prefix(model_.import_for(feed_, options_, node.outputs).graph, targets.front(),
                                      options_);
    const Engine engine =
        api::activate({prefix.to_image(), "the engine"}, targets.front().device, options_, {}, nullptr);
    double worst = 0;
    for (const auto& [name, actual] : run(engine, inputs_)) {
      worst = std::max(worst, relative_difference(actual, intermediates_.at(name)));
    }
    return worst;
  }

  // The nodes that some tensors depend on, in order.
  std::vector<const onnx::NodeSummary*> nodes_behind(const std::vector<std::string>& tensors) const {
    std::set<std::string> needed(tensors.begin(), tensors.end());
    std::vector<const onnx::NodeSummary*> found;
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      if (std::ranges::none_of(node->outputs, [&](const std::string& name) { return needed.contains(name); }))
        continue;
      needed.insert(node->inputs.begin(), node->inputs.end());
      found.push_back(&*node);
    }
    std::ranges::reverse(found);
    return found;
  }

  void note(const onnx::NodeSummary& node, std::string_view what) {
    report_.node = node.label;
    report_.finding = fmt::format("node '{}' ({}) {}", node.label, node.op_type, what);
  }

  // Bisects the nodes behind a wrong output.
  void explain_difference(const std::string& output) {
    std::vector<const onnx::NodeSummary*> suspects = nodes_behind({output});
    if (suspects.empty()) return;
    const onnx::NodeSummary* culprit = suspects.back();
    suspects.pop_back();
    while (!suspects.empty()) {
      const onnx::NodeSummary* probed = suspects[suspects.size() / 2];
      const bool is_wrong = error_at(*probed) > report_.tolerance;
      if (is_wrong) culprit = probed;
      const std::vector<const onnx::NodeSummary*> behind = nodes_behind(probed->outputs);
      std::erase_if(suspects, [&](const auto* node) {
        return node == probed || std::ranges::binary_search(behind, node) != is_wrong;
      });
    }
    const double error = error_at(*culprit);
    if (std::isinf(error) && explain_overflow(*culprit)) return;
    note(*culprit, fmt::format("is the first to differ from the reference, by {:.2g}", error));
  }

  // A value may be stored, and so overflow, only when the next node reads it.
  bool explain_overflow(const onnx::NodeSummary& culprit) {
    if (builder::parse_precision(options_.precision) != DType::f16) return false;
    for (const onnx::NodeSummary* node : nodes_behind(culprit.outputs)) {
      for (const std::string& name : node->outputs) {
        const bool is_near = node == &culprit || std::ranges::count(culprit.inputs, name) > 0;
        const auto found = intermediates_.find(name);
        if (!is_near || found == intermediates_.end() || !is_float(found->second.dtype)) continue;
        const double largest = largest_magnitude(found->second);
        if (largest <= largest_finite(DType::f16)) continue;
        note(*node, fmt::format("overflows: it reaches {:.3g}, and FP16 ends at 65504", largest));
        return true;
      }
    }
    return false;
  }

  // Follows NaNs and infinities back through the reference.
  void explain_undefined(std::string tensor) {
    const auto is_undefined = [&](const std::string& name) {
      return intermediates_.contains(name) && !is_finite(intermediates_.at(name));
    };
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      if (std::ranges::count(node->outputs, tensor) == 0) continue;
      note(*node, "is the first to give a NaN or an infinity, as it does in the reference");
      const auto source = std::ranges::find_if(node->inputs, is_undefined);
      if (source == node->inputs.end()) return;
      tensor = *source;
    }
  }

  const Engine& engine_;
  api::Views inputs_of_plan_;
  const api::Views& inputs_;
  std::shared_ptr<const api::EngineState> state_;
  builder::SourceModel model_;
  Options options_;
  std::vector<onnx::NodeSummary> nodes_;
  Tensors given_;
  onnx::Feed feed_;
  std::set<DType> types_;  // Those that the model computes in.
  bool is_quantized_ = false;
  Tensors intermediates_;
  CheckReport report_;
};

}  // namespace

CheckReport check(const Engine& engine, const std::map<std::string, TensorView>& inputs,
                  double tolerance) try {
  const std::map<std::string, Tensor> all = api::with_first_state(engine, inputs);
  const std::map<std::string, Tensor> planned = api::as_inputs_of_plan(engine, all);
  return Checker(api::without_state(engine), {all.begin(), all.end()}, {planned.begin(), planned.end()})
      .check(tolerance);
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

}  // namespace ingot
