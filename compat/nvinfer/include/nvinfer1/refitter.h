#pragma once

#include "ingot/tensorrt/refit.h"
#include "nvinfer1/engine.h"
#include "nvinfer1/hints.h"

namespace nvinfer1 {

class IRefitter : public facade::RefitterHints {
 public:
  IRefitter(ICudaEngine& engine, ILogger& logger)
      : RefitterHints(logger), refitter_(std::make_shared<facade::core::Refitter>(engine.core())) {}

  bool setNamedWeights(char const* name, Weights weights,
                       TensorLocation location = TensorLocation::kHOST) noexcept {
    return succeeds(
        [&] { refitter_->set(facade::text(name), weights, location == TensorLocation::kDEVICE); });
  }
  bool setWeights(char const* layerName, WeightsRole role, Weights weights) noexcept {
    return succeeds([&] { refitter_->set(facade::text(layerName), role, weights); });
  }
  bool unsetNamedWeights(char const* name) noexcept {
    return attempt(false, [&] { return refitter_->unset(facade::text(name)); });
  }
  Weights getNamedWeights(char const* name) const noexcept {
    return attempt(Weights{DataType::kFLOAT, nullptr, -1},
                   [&] { return refitter_->prototype(facade::text(name)); });
  }
  Weights getWeightsPrototype(char const* name) const noexcept {
    Weights const weights = getNamedWeights(name);
    return {weights.type, nullptr, weights.count};
  }

  bool refitCudaEngine() noexcept {
    return succeeds([&] { refitter_->refit(); });
  }
  bool refitCudaEngineAsync(cudaStream_t /*stream*/) noexcept { return refitCudaEngine(); }

  std::int32_t getAllWeights(std::int32_t size, char const** names) noexcept {
    auto const count = static_cast<std::int32_t>(refitter_->names.size());
    for (std::int32_t i = 0; names != nullptr && i < std::min(size, count); ++i)
      names[i] = refitter_->names[i].c_str();
    return count;
  }
  std::int32_t getAll(std::int32_t size, char const** layerNames, WeightsRole* roles) noexcept {
    auto const count = static_cast<std::int32_t>(refitter_->layer_weights.size());
    for (std::int32_t i = 0; i < std::min(size, count); ++i) {
      if (layerNames != nullptr) layerNames[i] = refitter_->layer_weights[i].layer.c_str();
      if (roles != nullptr) roles[i] = refitter_->layer_weights[i].role;
    }
    return count;
  }
  // An engine keeps all its weights, so none is ever missing.
  std::int32_t getMissingWeights(std::int32_t /*size*/, char const** /*names*/) noexcept { return 0; }
  std::int32_t getMissing(std::int32_t /*size*/, char const** /*layerNames*/,
                          WeightsRole* /*roles*/) noexcept {
    return 0;
  }

  TensorLocation getWeightsLocation(char const* name) const noexcept {
    return attempt(false, [&] { return refitter_->is_on_device(facade::text(name)); })
               ? TensorLocation::kDEVICE
               : TensorLocation::kHOST;
  }

  bool setDynamicRange(char const* /*name*/, float /*min*/, float /*max*/) noexcept {
    return lacks("refitting a dynamic range; build again");
  }
  float getDynamicRangeMin(char const* /*name*/) const noexcept { return 0; }
  float getDynamicRangeMax(char const* /*name*/) const noexcept { return 0; }
  std::int32_t getTensorsWithDynamicRange(std::int32_t /*size*/, char const** /*names*/) const noexcept {
    return 0;
  }

  // Not TensorRT's.
  std::shared_ptr<facade::core::Refitter> const& core() const noexcept { return refitter_; }

 private:
  std::shared_ptr<facade::core::Refitter> refitter_;
};

inline IRefitter* createInferRefitter(ICudaEngine& engine, ILogger& logger) noexcept {
  return engine.orNull([&] { return new IRefitter(engine, logger); });
}

}  // namespace nvinfer1
