// What some layers have beyond plain settings. layers.h derives from these.
#pragma once

#include "nvinfer1/layer.h"
#include "nvinfer1/plugins.h"

namespace nvinfer1 {

class IIfConditional;
class ILoop;
class INetworkDefinition;

class IIfConditionalBoundaryLayer : public ILayer {
 public:
  using ILayer::ILayer;
  IIfConditional* getConditional() const noexcept { return conditional_; }

 private:
  friend class IIfConditional;
  IIfConditional* conditional_ = nullptr;
};

class ILoopBoundaryLayer : public ILayer {
 public:
  using ILayer::ILayer;
  ILoop* getLoop() const noexcept { return loop_; }

 private:
  friend class ILoop;
  ILoop* loop_ = nullptr;
};

class IPluginV2Layer : public ILayer {
 public:
  using ILayer::ILayer;
  IPluginV2& getPlugin() noexcept { return *plugin_; }

 private:
  friend class INetworkDefinition;
  IPluginV2* plugin_ = nullptr;
};

class IPluginV3Layer : public ILayer {
 public:
  using ILayer::ILayer;
  IPluginV3& getPlugin() noexcept { return *plugin_; }

 private:
  friend class INetworkDefinition;
  IPluginV3* plugin_ = nullptr;
};

// It is never made: Ingot runs on one device.
class IDistCollectiveLayer : public ILayer {};

namespace facade {

class FillBase : public ILayer {
 public:
  using ILayer::ILayer;
  bool isAlphaBetaInt64() const noexcept { return getOutputType(0) == DataType::kINT64; }
};

class MatrixMultiplyBase : public ILayer {
 public:
  using ILayer::ILayer;
  void setOperation(std::int32_t index, MatrixOperation op) noexcept {
    set(index == 0 ? "first" : "second", op);
  }
  MatrixOperation getOperation(std::int32_t index) const noexcept {
    return get<MatrixOperation>(index == 0 ? "first" : "second");
  }
};

class MoEBase : public ILayer {
 public:
  using ILayer::ILayer;
  void setGatedWeights(ITensor& gate, ITensor& up, ITensor& down, MoEActType activation) noexcept {
    setThree(3, gate, up, down);
    set("activation", activation);
  }
  void setGatedBiases(ITensor& gate, ITensor& up, ITensor& down) noexcept { setThree(6, gate, up, down); }
  void setQuantizationStatic(ITensor& scale, DataType type) noexcept {
    setInput(9, scale);
    set("quantize_to_type", type);
  }
  void setQuantizationDynamicDblQ(ITensor& scale, DataType type, Dims const& blockShape,
                                  DataType scaleType) noexcept {
    setQuantizationStatic(scale, type);
    set("block_shape", blockShape);
    set("scale_type", scaleType);
  }
  void setSwigluParams(float limit, float alpha, float beta) noexcept {
    set("swiglu_limit", limit);
    set("swiglu_alpha", alpha);
    set("swiglu_beta", beta);
  }

 private:
  void setThree(std::int32_t first, ITensor& gate, ITensor& up, ITensor& down) noexcept {
    for (ITensor* tensor : {&gate, &up, &down}) setInput(first++, *tensor);
  }
};

class PaddedLayer : public ILayer {
 public:
  using ILayer::ILayer;
  void setPaddingNd(Dims const& padding) noexcept {
    set("pre_padding", padding);
    set("post_padding", padding);
  }
  Dims getPaddingNd() const noexcept { return get<Dims>("pre_padding"); }
  void setPadding(DimsHW padding) noexcept { setPaddingNd(padding); }
  DimsHW getPadding() const noexcept { return get<DimsHW>("pre_padding"); }
};

class ResizeBase : public ILayer {
 public:
  using ILayer::ILayer;
  void setScales(float const* scales, std::int32_t count) noexcept {
    edit([&] { layer_.set("scales", core::Numbers(scales, scales + count)); });
  }
  std::int32_t getScales(std::int32_t size, float* scales) const noexcept {
    return network_.attempt(-1, [&] {
      core::Numbers const all = layer_.get("scales");
      auto const count = static_cast<std::int32_t>(all.size());
      if (scales != nullptr && size >= count) std::copy(all.begin(), all.end(), scales);
      return count;
    });
  }
  void setAlignCorners(bool aligns) noexcept {
    set("coordinates", aligns ? ResizeCoordinateTransformation::kALIGN_CORNERS
                              : ResizeCoordinateTransformation::kASYMMETRIC);
  }
  bool getAlignCorners() const noexcept {
    return get<ResizeCoordinateTransformation>("coordinates") ==
           ResizeCoordinateTransformation::kALIGN_CORNERS;
  }
};

class RNNBase : public ILayer {
 public:
  using ILayer::ILayer;
  void setWeightsForGate(std::int32_t index, RNNGateType gate, bool isW, Weights weights) noexcept {
    setRole(core::gate_role(index, gate, isW, false), weights);
  }
  Weights getWeightsForGate(std::int32_t index, RNNGateType gate, bool isW) const noexcept {
    return getRole(core::gate_role(index, gate, isW, false));
  }
  void setBiasForGate(std::int32_t index, RNNGateType gate, bool isW, Weights bias) noexcept {
    setRole(core::gate_role(index, gate, isW, true), bias);
  }
  Weights getBiasForGate(std::int32_t index, RNNGateType gate, bool isW) const noexcept {
    return getRole(core::gate_role(index, gate, isW, true));
  }
};

}  // namespace facade
}  // namespace nvinfer1
