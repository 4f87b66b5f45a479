// The kinds of layer. Each only names the settings that the library knows by key.
#pragma once

#include "nvinfer1/layer.h"
#include "nvinfer1/plugins.h"

// setName(value) and getName()
#define INGOT_SETTING(Name, Type, key)                           \
  void set##Name(Type value) noexcept { set<Type>(key, value); } \
  Type get##Name() const noexcept { return get<Type>(key); }
#define INGOT_WEIGHTS(Name, role)                                      \
  void set##Name(Weights weights) noexcept { setRole(role, weights); } \
  Weights get##Name() const noexcept { return layer_.get_weights(role); }

namespace nvinfer1 {

class INetworkDefinition;

namespace facade {

class WindowLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(StrideNd, Dims, "stride")
  INGOT_SETTING(Stride, DimsHW, "stride")
  INGOT_SETTING(PrePadding, Dims, "pre_padding")
  INGOT_SETTING(PostPadding, Dims, "post_padding")
  INGOT_SETTING(PaddingMode, PaddingMode, "padding_mode")
  void setPaddingNd(Dims const& padding) noexcept {
    setPrePadding(padding);
    setPostPadding(padding);
  }
  Dims getPaddingNd() const noexcept { return getPrePadding(); }
  void setPadding(DimsHW padding) noexcept { setPaddingNd(padding); }
  DimsHW getPadding() const noexcept { return get<DimsHW>("pre_padding"); }
};

class FilterLayer : public WindowLayer {
 public:
  using WindowLayer::WindowLayer;
  INGOT_SETTING(KernelSizeNd, Dims, "window")
  INGOT_SETTING(KernelSize, DimsHW, "window")
  INGOT_SETTING(DilationNd, Dims, "dilation")
  INGOT_SETTING(Dilation, DimsHW, "dilation")
  INGOT_SETTING(NbOutputMaps, DimensionSize, "maps")
  INGOT_SETTING(NbGroups, DimensionSize, "groups")
  INGOT_WEIGHTS(KernelWeights, "kernel")
  INGOT_WEIGHTS(BiasWeights, "bias")
};

class QuantizationLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Axis, std::int32_t, "axis")
  INGOT_SETTING(ToType, DataType, "to_type")
};

}  // namespace facade

class IActivationLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(ActivationType, ActivationType, "kind")
  INGOT_SETTING(Alpha, float, "alpha")
  INGOT_SETTING(Beta, float, "beta")
};

class ICastLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(ToType, DataType, "to_type")
};

class IConcatenationLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Axis, std::int32_t, "axis")
};

class IConstantLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Dimensions, Dims, "shape")
  INGOT_WEIGHTS(Weights, "constant")
};

class IConvolutionLayer : public facade::FilterLayer {
 public:
  using facade::FilterLayer::FilterLayer;
};

class ICumulativeLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Exclusive, bool, "exclusive")
  INGOT_SETTING(Reverse, bool, "reverse")
};

class IDeconvolutionLayer : public facade::FilterLayer {
 public:
  using facade::FilterLayer::FilterLayer;
};

class IDequantizeLayer : public facade::QuantizationLayer {
 public:
  using facade::QuantizationLayer::QuantizationLayer;
};

class IQuantizeLayer : public facade::QuantizationLayer {
 public:
  using facade::QuantizationLayer::QuantizationLayer;
};

class IEinsumLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class IElementWiseLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Operation, ElementWiseOperation, "kind")
};

class IFillLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Dimensions, Dims, "shape")
  INGOT_SETTING(Operation, FillOperation, "kind")
  INGOT_SETTING(Alpha, double, "alpha")
  INGOT_SETTING(Beta, double, "beta")
  INGOT_SETTING(AlphaInt64, std::int64_t, "alpha")
  INGOT_SETTING(BetaInt64, std::int64_t, "beta")
  INGOT_SETTING(ToType, DataType, "to_type")
};

class IFullyConnectedLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(NbOutputChannels, std::int32_t, "maps")
  INGOT_WEIGHTS(KernelWeights, "kernel")
  INGOT_WEIGHTS(BiasWeights, "bias")
};

class IGatherLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(GatherAxis, std::int32_t, "axis")
  INGOT_SETTING(NbElementWiseDims, std::int32_t, "elementwise_dims")
  INGOT_SETTING(Mode, GatherMode, "mode")
};

class IGridSampleLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(InterpolationMode, InterpolationMode, "mode")
  INGOT_SETTING(AlignCorners, bool, "align_corners")
  bool setSampleMode(SampleMode mode) noexcept {
    set("sample_mode", mode);
    return true;
  }
  SampleMode getSampleMode() const noexcept { return get<SampleMode>("sample_mode"); }
};

class IIdentityLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class ILRNLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(WindowSize, DimensionSize, "size")
  INGOT_SETTING(Alpha, float, "alpha")
  INGOT_SETTING(Beta, float, "beta")
  INGOT_SETTING(K, float, "k")
};

class IMatrixMultiplyLayer : public ILayer {
 public:
  using ILayer::ILayer;
  void setOperation(std::int32_t index, MatrixOperation op) noexcept {
    set(index == 0 ? "first" : "second", op);
  }
  MatrixOperation getOperation(std::int32_t index) const noexcept {
    return get<MatrixOperation>(index == 0 ? "first" : "second");
  }
};

class INonZeroLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class INormalizationLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Epsilon, float, "epsilon")
  INGOT_SETTING(Axes, std::uint32_t, "axes")
  INGOT_SETTING(NbGroups, DimensionSize, "groups")
  INGOT_SETTING(ComputePrecision, DataType, "compute_precision")
};

class IOneHotLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Axis, std::int32_t, "axis")
};

class IPaddingLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(PrePaddingNd, Dims, "pre_padding")
  INGOT_SETTING(PostPaddingNd, Dims, "post_padding")
  INGOT_SETTING(PrePadding, DimsHW, "pre_padding")
  INGOT_SETTING(PostPadding, DimsHW, "post_padding")
};

class IParametricReLULayer : public ILayer {
 public:
  using ILayer::ILayer;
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

class IPoolingLayer : public facade::WindowLayer {
 public:
  using facade::WindowLayer::WindowLayer;
  INGOT_SETTING(PoolingType, PoolingType, "kind")
  INGOT_SETTING(WindowSizeNd, Dims, "window")
  INGOT_SETTING(WindowSize, DimsHW, "window")
  INGOT_SETTING(BlendFactor, float, "blend")
  INGOT_SETTING(AverageCountExcludesPadding, bool, "excludes_padding")
};

class IReduceLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Operation, ReduceOperation, "kind")
  INGOT_SETTING(ReduceAxes, std::uint32_t, "axes")
  INGOT_SETTING(KeepDimensions, bool, "keep_dims")
};

class IResizeLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(OutputDimensions, Dims, "shape")
  INGOT_SETTING(ResizeMode, InterpolationMode, "mode")
  INGOT_SETTING(CoordinateTransformation, ResizeCoordinateTransformation, "coordinates")
  INGOT_SETTING(SelectorForSinglePixel, ResizeSelector, "selector")
  INGOT_SETTING(NearestRounding, ResizeRoundMode, "rounding")
  INGOT_SETTING(CubicCoeff, float, "cubic_coeff")
  INGOT_SETTING(ExcludeOutside, bool, "exclude_outside")
  void setScales(float const* scales, std::int32_t count) noexcept {
    network_.succeeds([&] { layer_.set("scales", facade::core::Numbers(scales, scales + count)); });
  }
  std::int32_t getScales(std::int32_t size, float* scales) const noexcept {
    facade::core::Numbers const all = layer_.get("scales");
    auto const count = static_cast<std::int32_t>(all.size());
    if (scales != nullptr && size >= count) std::copy(all.begin(), all.end(), scales);
    return count;
  }
  void setAlignCorners(bool aligns) noexcept {
    setCoordinateTransformation(aligns ? ResizeCoordinateTransformation::kALIGN_CORNERS
                                       : ResizeCoordinateTransformation::kASYMMETRIC);
  }
  bool getAlignCorners() const noexcept {
    return getCoordinateTransformation() == ResizeCoordinateTransformation::kALIGN_CORNERS;
  }
};

class IScaleLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Mode, ScaleMode, "mode")
  INGOT_SETTING(ChannelAxis, std::int32_t, "axis")
  INGOT_WEIGHTS(Shift, "shift")
  INGOT_WEIGHTS(Scale, "scale")
  INGOT_WEIGHTS(Power, "power")
};

class IScatterLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Mode, ScatterMode, "mode")
  INGOT_SETTING(Axis, std::int32_t, "axis")
};

class ISelectLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class IShapeLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class IShuffleLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(FirstTranspose, Permutation, "first_transpose")
  INGOT_SETTING(ReshapeDimensions, Dims, "shape")
  INGOT_SETTING(SecondTranspose, Permutation, "second_transpose")
  INGOT_SETTING(ZeroIsPlaceholder, bool, "zero_is_placeholder")
};

class ISliceLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Start, Dims, "start")
  INGOT_SETTING(Size, Dims, "size")
  INGOT_SETTING(Stride, Dims, "stride")
  INGOT_SETTING(Axes, Dims, "axes")
  INGOT_SETTING(Mode, SampleMode, "mode")
};

class ISoftMaxLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Axes, std::uint32_t, "axes")
};

class ISqueezeLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class IUnsqueezeLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class ITopKLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Operation, TopKOperation, "kind")
  INGOT_SETTING(K, std::int32_t, "k")
  INGOT_SETTING(ReduceAxes, std::uint32_t, "axes")
};

class IUnaryLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Operation, UnaryOperation, "kind")
};

// ---- The edges of a conditional, and of a loop

class IConditionLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class IIfConditionalInputLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class IIfConditionalOutputLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class IIteratorLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Axis, std::int32_t, "axis")
  INGOT_SETTING(Reverse, bool, "reverse")
};

class ILoopOutputLayer : public ILayer {
 public:
  using ILayer::ILayer;
  INGOT_SETTING(Axis, std::int32_t, "axis")
  LoopOutput getLoopOutput() const noexcept { return get<LoopOutput>("kind"); }
};

class IRecurrenceLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class ITripLimitLayer : public ILayer {
 public:
  using ILayer::ILayer;
  TripLimit getTripLimit() const noexcept { return get<TripLimit>("kind"); }
};

}  // namespace nvinfer1

#undef INGOT_SETTING
#undef INGOT_WEIGHTS
