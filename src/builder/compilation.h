// From a model to the bytes of an engine.
#pragma once

#include <memory>
#include <vector>

#include "builder/model.h"
#include "builder/precision.h"
#include "lower/compile.h"

namespace ingot::builder {

// Why nothing can be compiled for that architecture, to run on `gpu` unless that is null. Or else empty text.
std::string objection_to_compiling(const std::string& target, const Device* gpu);

// A model compiled for each of some targets. Its weights are packed only as they are written, so it is
// small, and can be written again if the first place fails.
class Compilation {
 public:
  // The memory behind `model` must outlive it. A model that needs its inputs gets no plan. With an `earlier`
  // engine of the same graph, nothing is tuned: its choices stand.
  Compilation(SourceModel model, const std::vector<api::Target>& targets, const Options& options,
              const engine::EngineFile* earlier = nullptr);
  // One variant of a model. Its engine has no source, since it is never planned again.
  Compilation(std::unique_ptr<Graph> graph, const api::Target& target, const Options& options);

  void write(engine::Sink& sink) const;
  // In memory, or in a file without a name if a limit may keep the weights out of memory.
  Image to_image() const;

 private:
  void add_plan(std::unique_ptr<Graph> graph, const api::Target& target, const plan::Plan* earlier = nullptr);

  Options options_;
  bool needs_file_;
  std::vector<std::unique_ptr<Graph>> graphs_;
  std::vector<CompiledPlan> plans_;
  SourceModel::Parts parts_;
  std::map<std::string, std::string> metadata_;
};

}  // namespace ingot::builder
