#pragma once

#include <memory>
#include <optional>

#include "api/variants.h"
#include "engine/reader.h"
#include "ingot/engine.h"
#include "runtime/loaded_plan.h"

namespace ingot {

struct Engine::State {
  engine::EngineFile file;
  // Where it is not loaded, that of its first target.
  std::shared_ptr<const plan::Plan> plan;
  std::shared_ptr<const runtime::LoadedPlan> loaded;
  // In place of those two, for a model that is specialised on its inputs.
  std::unique_ptr<const api::Variants> variants;
  Device* device = nullptr;  // Null where it is not loaded.
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  LoadReport report;
  // Taken before the file's bytes went back to the caller.
  std::optional<EngineInfo> info;
};

}  // namespace ingot
