#include "builder/calibration/trial.h"

#include <algorithm>

#include "builder/compilation.h"
#include "passes/passes.h"

namespace ingot::builder {

Batch run_batch(Context& context, const Batch& inputs) {
  std::map<std::string, TensorView> views;
  for (const auto& [name, array] : inputs)
    views[name] = {array.data, array.dtype, array.shape, Location::host};
  Batch outputs;
  for (const auto& [name, tensor] : context.run(views))
    outputs[name] = Array::borrow(tensor.dtype, tensor.shape, tensor.data, tensor.owner);
  return outputs;
}

Trials::Trials(const SourceModel& model, const std::vector<api::Target>& targets, const Options& options)
    : model_(model), options_(options) {
  const auto present =
      std::ranges::find_if(targets, [](const api::Target& target) { return target.device != nullptr; });
  is_on_target_ = targets.size() == 1 && present != targets.end();
  target_ = present != targets.end() ? *present : api::resolve_targets({.device = "cpu"}).front();
  if (present == targets.end()) options_.memory_limit.clear();  // It is the GPU's.
  options_.effort = 0;
  options_.log = nullptr;
}

std::unique_ptr<Graph> Trials::graph(bool for_errors) const {
  std::unique_ptr<Graph> graph = model_.import(options_);
  if (for_errors) graph = with_smooth_outputs(std::move(graph));
  match_attention(*graph);
  merge_products(*graph);
  return graph;
}

Context Trials::in_float(std::unique_ptr<Graph> graph) const {
  Options options = options_;
  options.precision = "fp32";
  options.calibration = {};
  return start(std::move(graph), options).create_context();
}

Engine Trials::as_built(const Calibration& calibration, const SourceModel* model) const {
  Options options = options_;
  options.calibration = calibration;
  std::unique_ptr<Graph> graph = (model != nullptr ? *model : model_).import(options);
  return start(with_smooth_outputs(std::move(graph)), options);
}

Engine Trials::start(std::unique_ptr<Graph> graph, const Options& options) const {
  engine::EngineFile file(Compilation(std::move(graph), target_, options).to_image(), "the engine");
  return api::activate(std::move(file), target_.device, options, {}, nullptr);
}

}  // namespace ingot::builder
