// The engines that calibration builds for its own use. They are not tuned, and keep to the memory limit.
#pragma once

#include "api/devices.h"
#include "builder/model.h"

namespace ingot::builder {

// Dense tensors, by name.
using Batch = std::map<std::string, Array>;

Batch run_batch(Context& context, const Batch& inputs);

// The slightest error can change a label, or the order of boxes. So where an output is chosen by scores, as
// by ArgMax, TopK or suppression, those scores take its place.
std::unique_ptr<Graph> with_smooth_outputs(std::unique_ptr<Graph> graph);

class Trials {
 public:
  // They run on the first target that is here, or else on the CPU.
  Trials(const SourceModel& model, const std::vector<api::Target>& targets, const Options& options);

  // The model as insert_quantization meets it. One that is for measuring errors has smooth outputs.
  std::unique_ptr<Graph> graph(bool for_errors = false) const;
  Context in_float(std::unique_ptr<Graph> graph) const;
  // Whether the engine that is being built is for their device alone, so that `as_built` stands for it.
  bool is_on_target() const { return is_on_target_; }
  bool run_on_host() const { return target_.device->is_host(); }
  // It has smooth outputs. `model` may stand in for their own.
  Engine as_built(const Calibration& calibration, const SourceModel* model = nullptr) const;

 private:
  Engine start(std::unique_ptr<Graph> graph, const Options& options) const;

  const SourceModel& model_;
  Options options_;
  api::Target target_;
  bool is_on_target_;
};

}  // namespace ingot::builder
