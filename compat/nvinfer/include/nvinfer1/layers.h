// Written by compat/nvinfer/spec/generate.py. Change the tables there, and run it again.
#pragma once

#include "nvinfer1/layer_bases.h"
#include "nvinfer1/layer_owner.h"

namespace nvinfer1 {

class IActivationLayer : public ILayer {
 public:
  using ILayer::ILayer;
  ActivationType getActivationType() const noexcept { return get<ActivationType>("kind"); }
  bool setActivationType(ActivationType value) noexcept { return set("kind", value); }
  float getAlpha() const noexcept { return get<float>("alpha"); }
  bool setAlpha(float value) noexcept { return set("alpha", value); }
  float getBeta() const noexcept { return get<float>("beta"); }
  bool setBeta(float value) noexcept { return set("beta", value); }
};

class IAssertionLayer : public ILayer {
 public:
  using ILayer::ILayer;
  char const* getMessage() const noexcept { return getText("message"); }
  bool setMessage(char const* value) noexcept { return set("message", value); }
};

class IAttention : public ILayer {
 public:
  using ILayer::ILayer;
  AttentionNormalizationOp getNormalizationOperation() const noexcept {
    return get<AttentionNormalizationOp>("kind");
  }
  bool setNormalizationOperation(AttentionNormalizationOp value) noexcept { return set("kind", value); }
  bool getCausal() const noexcept { return get<bool>("causal"); }
  bool setCausal(bool value) noexcept { return set("causal", value); }
  CausalMaskKind getCausalKind() const noexcept { return get<CausalMaskKind>("causal"); }
  bool setCausalKind(CausalMaskKind value) noexcept { return set("causal", value); }
  bool getDecomposable() const noexcept { return get<bool>("decomposable"); }
  bool setDecomposable(bool value) noexcept { return set("decomposable", value); }
  ITensor* getMask() const noexcept { return getInput(3); }
  bool setMask(ITensor& value) noexcept { return setOperand(3, &value); }
  ITensor* getNormalizationQuantizeScale() const noexcept { return getInput(4); }
  bool setNormalizationQuantizeScale(ITensor& value) noexcept { return setOperand(4, &value); }
  DataType getNormalizationQuantizeToType() const noexcept { return get<DataType>("quantize_to_type"); }
  bool setNormalizationQuantizeToType(DataType value) noexcept { return set("quantize_to_type", value); }
  AttentionIOForm getQueryForm() const noexcept { return get<AttentionIOForm>("query_form"); }
  bool setQueryForm(AttentionIOForm value) noexcept { return set("query_form", value); }
  AttentionIOForm getKeyValueForm() const noexcept { return get<AttentionIOForm>("key_value_form"); }
  bool setKeyValueForm(AttentionIOForm value) noexcept { return set("key_value_form", value); }
  ITensor* getQueryLengths() const noexcept { return getInput(5); }
  bool setQueryLengths(ITensor* value) noexcept { return setOperand(5, value); }
  ITensor* getKeyValueLengths() const noexcept { return getInput(6); }
  bool setKeyValueLengths(ITensor* value) noexcept { return setOperand(6, value); }
};

class ICastLayer : public ILayer {
 public:
  using ILayer::ILayer;
  DataType getToType() const noexcept { return get<DataType>("to_type"); }
  bool setToType(DataType value) noexcept { return set("to_type", value); }
};

class IConcatenationLayer : public ILayer {
 public:
  using ILayer::ILayer;
  std::int32_t getAxis() const noexcept { return get<std::int32_t>("axis"); }
  bool setAxis(std::int32_t value) noexcept { return set("axis", value); }
};

class IConditionLayer : public IIfConditionalBoundaryLayer {
 public:
  using IIfConditionalBoundaryLayer::IIfConditionalBoundaryLayer;
};

class IConstantLayer : public ILayer {
 public:
  using ILayer::ILayer;
  Dims getDimensions() const noexcept { return get<Dims>("shape"); }
  bool setDimensions(Dims value) noexcept { return set("shape", value); }
  Weights getWeights() const noexcept { return getRole("constant"); }
  bool setWeights(Weights value) noexcept { return setRole("constant", value); }
};

class IConvolutionLayer : public facade::PaddedLayer {
 public:
  using facade::PaddedLayer::PaddedLayer;
  Dims getStrideNd() const noexcept { return get<Dims>("stride"); }
  bool setStrideNd(Dims value) noexcept { return set("stride", value); }
  DimsHW getStride() const noexcept { return get<DimsHW>("stride"); }
  bool setStride(DimsHW value) noexcept { return set("stride", value); }
  Dims getPrePadding() const noexcept { return get<Dims>("pre_padding"); }
  bool setPrePadding(Dims value) noexcept { return set("pre_padding", value); }
  Dims getPostPadding() const noexcept { return get<Dims>("post_padding"); }
  bool setPostPadding(Dims value) noexcept { return set("post_padding", value); }
  PaddingMode getPaddingMode() const noexcept { return get<PaddingMode>("padding_mode"); }
  bool setPaddingMode(PaddingMode value) noexcept { return set("padding_mode", value); }
  Weights getKernelWeights() const noexcept { return getRole("kernel"); }
  bool setKernelWeights(Weights value) noexcept { return setRole("kernel", value); }
  Weights getBiasWeights() const noexcept { return getRole("bias"); }
  bool setBiasWeights(Weights value) noexcept { return setRole("bias", value); }
  Dims getKernelSizeNd() const noexcept { return get<Dims>("window"); }
  bool setKernelSizeNd(Dims value) noexcept { return set("window", value); }
  DimsHW getKernelSize() const noexcept { return get<DimsHW>("window"); }
  bool setKernelSize(DimsHW value) noexcept { return set("window", value); }
  Dims getDilationNd() const noexcept { return get<Dims>("dilation"); }
  bool setDilationNd(Dims value) noexcept { return set("dilation", value); }
  DimsHW getDilation() const noexcept { return get<DimsHW>("dilation"); }
  bool setDilation(DimsHW value) noexcept { return set("dilation", value); }
  DimensionSize getNbOutputMaps() const noexcept { return get<DimensionSize>("maps"); }
  bool setNbOutputMaps(DimensionSize value) noexcept { return set("maps", value); }
  DimensionSize getNbGroups() const noexcept { return get<DimensionSize>("groups"); }
  bool setNbGroups(DimensionSize value) noexcept { return set("groups", value); }
};

class ICumulativeLayer : public ILayer {
 public:
  using ILayer::ILayer;
  CumulativeOperation getOperation() const noexcept { return get<CumulativeOperation>("kind"); }
  bool setOperation(CumulativeOperation value) noexcept { return set("kind", value); }
  bool getExclusive() const noexcept { return get<bool>("exclusive"); }
  bool setExclusive(bool value) noexcept { return set("exclusive", value); }
  bool getReverse() const noexcept { return get<bool>("reverse"); }
  bool setReverse(bool value) noexcept { return set("reverse", value); }
};

class IDeconvolutionLayer : public facade::PaddedLayer {
 public:
  using facade::PaddedLayer::PaddedLayer;
  Dims getStrideNd() const noexcept { return get<Dims>("stride"); }
  bool setStrideNd(Dims value) noexcept { return set("stride", value); }
  DimsHW getStride() const noexcept { return get<DimsHW>("stride"); }
  bool setStride(DimsHW value) noexcept { return set("stride", value); }
  Dims getPrePadding() const noexcept { return get<Dims>("pre_padding"); }
  bool setPrePadding(Dims value) noexcept { return set("pre_padding", value); }
  Dims getPostPadding() const noexcept { return get<Dims>("post_padding"); }
  bool setPostPadding(Dims value) noexcept { return set("post_padding", value); }
  PaddingMode getPaddingMode() const noexcept { return get<PaddingMode>("padding_mode"); }
  bool setPaddingMode(PaddingMode value) noexcept { return set("padding_mode", value); }
  Weights getKernelWeights() const noexcept { return getRole("kernel"); }
  bool setKernelWeights(Weights value) noexcept { return setRole("kernel", value); }
  Weights getBiasWeights() const noexcept { return getRole("bias"); }
  bool setBiasWeights(Weights value) noexcept { return setRole("bias", value); }
  Dims getKernelSizeNd() const noexcept { return get<Dims>("window"); }
  bool setKernelSizeNd(Dims value) noexcept { return set("window", value); }
  DimsHW getKernelSize() const noexcept { return get<DimsHW>("window"); }
  bool setKernelSize(DimsHW value) noexcept { return set("window", value); }
  Dims getDilationNd() const noexcept { return get<Dims>("dilation"); }
  bool setDilationNd(Dims value) noexcept { return set("dilation", value); }
  DimsHW getDilation() const noexcept { return get<DimsHW>("dilation"); }
  bool setDilation(DimsHW value) noexcept { return set("dilation", value); }
  DimensionSize getNbOutputMaps() const noexcept { return get<DimensionSize>("maps"); }
  bool setNbOutputMaps(DimensionSize value) noexcept { return set("maps", value); }
  DimensionSize getNbGroups() const noexcept { return get<DimensionSize>("groups"); }
  bool setNbGroups(DimensionSize value) noexcept { return set("groups", value); }
};

class IDequantizeLayer : public ILayer {
 public:
  using ILayer::ILayer;
  std::int32_t getAxis() const noexcept { return get<std::int32_t>("axis"); }
  bool setAxis(std::int32_t value) noexcept { return set("axis", value); }
  Dims getBlockShape() const noexcept { return get<Dims>("block_shape"); }
  bool setBlockShape(Dims value) noexcept { return set("block_shape", value); }
  DataType getToType() const noexcept { return get<DataType>("to_type"); }
  bool setToType(DataType value) noexcept { return set("to_type", value); }
};

class IDynamicQuantizeLayer : public ILayer {
 public:
  using ILayer::ILayer;
  std::int32_t getAxis() const noexcept { return get<std::int32_t>("axis"); }
  bool setAxis(std::int32_t value) noexcept { return set("axis", value); }
  Dims getBlockShape() const noexcept { return get<Dims>("block_shape"); }
  bool setBlockShape(Dims value) noexcept { return set("block_shape", value); }
  DataType getToType() const noexcept { return get<DataType>("to_type"); }
  bool setToType(DataType value) noexcept { return set("to_type", value); }
  std::int32_t getBlockSize() const noexcept { return get<std::int32_t>("block_size"); }
  bool setBlockSize(std::int32_t value) noexcept { return set("block_size", value); }
  DataType getScaleType() const noexcept { return get<DataType>("scale_type"); }
  bool setScaleType(DataType value) noexcept { return set("scale_type", value); }
};

class IEinsumLayer : public ILayer {
 public:
  using ILayer::ILayer;
  char const* getEquation() const noexcept { return getText("equation"); }
  bool setEquation(char const* value) noexcept { return set("equation", value); }
};

class IElementWiseLayer : public ILayer {
 public:
  using ILayer::ILayer;
  ElementWiseOperation getOperation() const noexcept { return get<ElementWiseOperation>("kind"); }
  bool setOperation(ElementWiseOperation value) noexcept { return set("kind", value); }
};

class IFillLayer : public facade::FillBase {
 public:
  using facade::FillBase::FillBase;
  Dims getDimensions() const noexcept { return get<Dims>("shape"); }
  bool setDimensions(Dims value) noexcept { return set("shape", value); }
  FillOperation getOperation() const noexcept { return get<FillOperation>("kind"); }
  bool setOperation(FillOperation value) noexcept { return set("kind", value); }
  double getAlpha() const noexcept { return get<double>("alpha"); }
  bool setAlpha(double value) noexcept { return set("alpha", value); }
  double getBeta() const noexcept { return get<double>("beta"); }
  bool setBeta(double value) noexcept { return set("beta", value); }
  std::int64_t getAlphaInt64() const noexcept { return get<std::int64_t>("alpha"); }
  bool setAlphaInt64(std::int64_t value) noexcept { return set("alpha", value); }
  std::int64_t getBetaInt64() const noexcept { return get<std::int64_t>("beta"); }
  bool setBetaInt64(std::int64_t value) noexcept { return set("beta", value); }
  DataType getToType() const noexcept { return get<DataType>("to_type"); }
  bool setToType(DataType value) noexcept { return set("to_type", value); }
};

class IFullyConnectedLayer : public ILayer {
 public:
  using ILayer::ILayer;
  std::int32_t getNbOutputChannels() const noexcept { return get<std::int32_t>("maps"); }
  bool setNbOutputChannels(std::int32_t value) noexcept { return set("maps", value); }
  Weights getKernelWeights() const noexcept { return getRole("kernel"); }
  bool setKernelWeights(Weights value) noexcept { return setRole("kernel", value); }
  Weights getBiasWeights() const noexcept { return getRole("bias"); }
  bool setBiasWeights(Weights value) noexcept { return setRole("bias", value); }
};

class IGatherLayer : public ILayer {
 public:
  using ILayer::ILayer;
  std::int32_t getGatherAxis() const noexcept { return get<std::int32_t>("axis"); }
  bool setGatherAxis(std::int32_t value) noexcept { return set("axis", value); }
  std::int32_t getNbElementWiseDims() const noexcept { return get<std::int32_t>("elementwise_dims"); }
  bool setNbElementWiseDims(std::int32_t value) noexcept { return set("elementwise_dims", value); }
  GatherMode getMode() const noexcept { return get<GatherMode>("mode"); }
  bool setMode(GatherMode value) noexcept { return set("mode", value); }
};

class IGridSampleLayer : public ILayer {
 public:
  using ILayer::ILayer;
  InterpolationMode getInterpolationMode() const noexcept { return get<InterpolationMode>("mode"); }
  bool setInterpolationMode(InterpolationMode value) noexcept { return set("mode", value); }
  bool getAlignCorners() const noexcept { return get<bool>("align_corners"); }
  bool setAlignCorners(bool value) noexcept { return set("align_corners", value); }
  SampleMode getSampleMode() const noexcept { return get<SampleMode>("sample_mode"); }
  bool setSampleMode(SampleMode value) noexcept { return set("sample_mode", value); }
};

class IIdentityLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class IIfConditionalInputLayer : public IIfConditionalBoundaryLayer {
 public:
  using IIfConditionalBoundaryLayer::IIfConditionalBoundaryLayer;
};

class IIfConditionalOutputLayer : public IIfConditionalBoundaryLayer {
 public:
  using IIfConditionalBoundaryLayer::IIfConditionalBoundaryLayer;
};

class IIteratorLayer : public ILoopBoundaryLayer {
 public:
  using ILoopBoundaryLayer::ILoopBoundaryLayer;
  std::int32_t getAxis() const noexcept { return get<std::int32_t>("axis"); }
  bool setAxis(std::int32_t value) noexcept { return set("axis", value); }
  bool getReverse() const noexcept { return get<bool>("reverse"); }
  bool setReverse(bool value) noexcept { return set("reverse", value); }
};

class IKVCacheUpdateLayer : public ILayer {
 public:
  using ILayer::ILayer;
  KVCacheMode getCacheMode() const noexcept { return get<KVCacheMode>("cache_mode"); }
  bool setCacheMode(KVCacheMode value) noexcept { return set("cache_mode", value); }
  AttentionIOForm getUpdateForm() const noexcept { return get<AttentionIOForm>("update_form"); }
  bool setUpdateForm(AttentionIOForm value) noexcept { return set("update_form", value); }
  ITensor* getUpdateLengths() const noexcept { return getInput(3); }
  bool setUpdateLengths(ITensor* value) noexcept { return setOperand(3, value); }
};

class ILoopOutputLayer : public ILoopBoundaryLayer {
 public:
  using ILoopBoundaryLayer::ILoopBoundaryLayer;
  std::int32_t getAxis() const noexcept { return get<std::int32_t>("axis"); }
  bool setAxis(std::int32_t value) noexcept { return set("axis", value); }
  LoopOutput getLoopOutput() const noexcept { return get<LoopOutput>("kind"); }
};

class ILRNLayer : public ILayer {
 public:
  using ILayer::ILayer;
  DimensionSize getWindowSize() const noexcept { return get<DimensionSize>("size"); }
  bool setWindowSize(DimensionSize value) noexcept { return set("size", value); }
  float getAlpha() const noexcept { return get<float>("alpha"); }
  bool setAlpha(float value) noexcept { return set("alpha", value); }
  float getBeta() const noexcept { return get<float>("beta"); }
  bool setBeta(float value) noexcept { return set("beta", value); }
  float getK() const noexcept { return get<float>("k"); }
  bool setK(float value) noexcept { return set("k", value); }
};

class IMatrixMultiplyLayer : public facade::MatrixMultiplyBase {
 public:
  using facade::MatrixMultiplyBase::MatrixMultiplyBase;
};

class IMoELayer : public facade::MoEBase {
 public:
  using facade::MoEBase::MoEBase;
  MoEActType getActivationType() const noexcept { return get<MoEActType>("activation"); }
  bool setActivationType(MoEActType value) noexcept { return set("activation", value); }
  DataType getQuantizationToType() const noexcept { return get<DataType>("quantize_to_type"); }
  bool setQuantizationToType(DataType value) noexcept { return set("quantize_to_type", value); }
  Dims getQuantizationBlockShape() const noexcept { return get<Dims>("block_shape"); }
  bool setQuantizationBlockShape(Dims value) noexcept { return set("block_shape", value); }
  DataType getDynQOutputScaleType() const noexcept { return get<DataType>("scale_type"); }
  bool setDynQOutputScaleType(DataType value) noexcept { return set("scale_type", value); }
  float getSwigluParamLimit() const noexcept { return get<float>("swiglu_limit"); }
  bool setSwigluParamLimit(float value) noexcept { return set("swiglu_limit", value); }
  float getSwigluParamAlpha() const noexcept { return get<float>("swiglu_alpha"); }
  bool setSwigluParamAlpha(float value) noexcept { return set("swiglu_alpha", value); }
  float getSwigluParamBeta() const noexcept { return get<float>("swiglu_beta"); }
  bool setSwigluParamBeta(float value) noexcept { return set("swiglu_beta", value); }
};

class INMSLayer : public ILayer {
 public:
  using ILayer::ILayer;
  BoundingBoxFormat getBoundingBoxFormat() const noexcept { return get<BoundingBoxFormat>("box_format"); }
  bool setBoundingBoxFormat(BoundingBoxFormat value) noexcept { return set("box_format", value); }
  std::int32_t getTopKBoxLimit() const noexcept { return get<std::int32_t>("box_limit"); }
  bool setTopKBoxLimit(std::int32_t value) noexcept { return set("box_limit", value); }
  DataType getIndicesType() const noexcept { return get<DataType>("indices_type"); }
  bool setIndicesType(DataType value) noexcept { return set("indices_type", value); }
};

class INonZeroLayer : public ILayer {
 public:
  using ILayer::ILayer;
  DataType getIndicesType() const noexcept { return get<DataType>("indices_type"); }
  bool setIndicesType(DataType value) noexcept { return set("indices_type", value); }
};

class INormalizationLayer : public ILayer {
 public:
  using ILayer::ILayer;
  float getEpsilon() const noexcept { return get<float>("epsilon"); }
  bool setEpsilon(float value) noexcept { return set("epsilon", value); }
  std::uint32_t getAxes() const noexcept { return get<std::uint32_t>("axes"); }
  bool setAxes(std::uint32_t value) noexcept { return set("axes", value); }
  DimensionSize getNbGroups() const noexcept { return get<DimensionSize>("groups"); }
  bool setNbGroups(DimensionSize value) noexcept { return set("groups", value); }
  DataType getComputePrecision() const noexcept { return get<DataType>("compute_precision"); }
  bool setComputePrecision(DataType value) noexcept { return set("compute_precision", value); }
};

class IOneHotLayer : public ILayer {
 public:
  using ILayer::ILayer;
  std::int32_t getAxis() const noexcept { return get<std::int32_t>("axis"); }
  bool setAxis(std::int32_t value) noexcept { return set("axis", value); }
};

class IPaddingLayer : public ILayer {
 public:
  using ILayer::ILayer;
  Dims getPrePaddingNd() const noexcept { return get<Dims>("pre_padding"); }
  bool setPrePaddingNd(Dims value) noexcept { return set("pre_padding", value); }
  DimsHW getPrePadding() const noexcept { return get<DimsHW>("pre_padding"); }
  bool setPrePadding(DimsHW value) noexcept { return set("pre_padding", value); }
  Dims getPostPaddingNd() const noexcept { return get<Dims>("post_padding"); }
  bool setPostPaddingNd(Dims value) noexcept { return set("post_padding", value); }
  DimsHW getPostPadding() const noexcept { return get<DimsHW>("post_padding"); }
  bool setPostPadding(DimsHW value) noexcept { return set("post_padding", value); }
};

class IParametricReLULayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class IPoolingLayer : public facade::PaddedLayer {
 public:
  using facade::PaddedLayer::PaddedLayer;
  Dims getStrideNd() const noexcept { return get<Dims>("stride"); }
  bool setStrideNd(Dims value) noexcept { return set("stride", value); }
  DimsHW getStride() const noexcept { return get<DimsHW>("stride"); }
  bool setStride(DimsHW value) noexcept { return set("stride", value); }
  Dims getPrePadding() const noexcept { return get<Dims>("pre_padding"); }
  bool setPrePadding(Dims value) noexcept { return set("pre_padding", value); }
  Dims getPostPadding() const noexcept { return get<Dims>("post_padding"); }
  bool setPostPadding(Dims value) noexcept { return set("post_padding", value); }
  PaddingMode getPaddingMode() const noexcept { return get<PaddingMode>("padding_mode"); }
  bool setPaddingMode(PaddingMode value) noexcept { return set("padding_mode", value); }
  PoolingType getPoolingType() const noexcept { return get<PoolingType>("kind"); }
  bool setPoolingType(PoolingType value) noexcept { return set("kind", value); }
  Dims getWindowSizeNd() const noexcept { return get<Dims>("window"); }
  bool setWindowSizeNd(Dims value) noexcept { return set("window", value); }
  DimsHW getWindowSize() const noexcept { return get<DimsHW>("window"); }
  bool setWindowSize(DimsHW value) noexcept { return set("window", value); }
  float getBlendFactor() const noexcept { return get<float>("blend"); }
  bool setBlendFactor(float value) noexcept { return set("blend", value); }
  bool getAverageCountExcludesPadding() const noexcept { return get<bool>("excludes_padding"); }
  bool setAverageCountExcludesPadding(bool value) noexcept { return set("excludes_padding", value); }
};

class IQuantizeLayer : public ILayer {
 public:
  using ILayer::ILayer;
  std::int32_t getAxis() const noexcept { return get<std::int32_t>("axis"); }
  bool setAxis(std::int32_t value) noexcept { return set("axis", value); }
  Dims getBlockShape() const noexcept { return get<Dims>("block_shape"); }
  bool setBlockShape(Dims value) noexcept { return set("block_shape", value); }
  DataType getToType() const noexcept { return get<DataType>("to_type"); }
  bool setToType(DataType value) noexcept { return set("to_type", value); }
};

class IRaggedSoftMaxLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class IRecurrenceLayer : public ILoopBoundaryLayer {
 public:
  using ILoopBoundaryLayer::ILoopBoundaryLayer;
};

class IReduceLayer : public ILayer {
 public:
  using ILayer::ILayer;
  ReduceOperation getOperation() const noexcept { return get<ReduceOperation>("kind"); }
  bool setOperation(ReduceOperation value) noexcept { return set("kind", value); }
  std::uint32_t getReduceAxes() const noexcept { return get<std::uint32_t>("axes"); }
  bool setReduceAxes(std::uint32_t value) noexcept { return set("axes", value); }
  bool getKeepDimensions() const noexcept { return get<bool>("keep_dims"); }
  bool setKeepDimensions(bool value) noexcept { return set("keep_dims", value); }
};

class IResizeLayer : public facade::ResizeBase {
 public:
  using facade::ResizeBase::ResizeBase;
  Dims getOutputDimensions() const noexcept { return get<Dims>("shape"); }
  bool setOutputDimensions(Dims value) noexcept { return set("shape", value); }
  InterpolationMode getResizeMode() const noexcept { return get<InterpolationMode>("mode"); }
  bool setResizeMode(InterpolationMode value) noexcept { return set("mode", value); }
  ResizeCoordinateTransformation getCoordinateTransformation() const noexcept {
    return get<ResizeCoordinateTransformation>("coordinates");
  }
  bool setCoordinateTransformation(ResizeCoordinateTransformation value) noexcept {
    return set("coordinates", value);
  }
  ResizeSelector getSelectorForSinglePixel() const noexcept { return get<ResizeSelector>("selector"); }
  bool setSelectorForSinglePixel(ResizeSelector value) noexcept { return set("selector", value); }
  ResizeRoundMode getNearestRounding() const noexcept { return get<ResizeRoundMode>("rounding"); }
  bool setNearestRounding(ResizeRoundMode value) noexcept { return set("rounding", value); }
  float getCubicCoeff() const noexcept { return get<float>("cubic_coeff"); }
  bool setCubicCoeff(float value) noexcept { return set("cubic_coeff", value); }
  bool getExcludeOutside() const noexcept { return get<bool>("exclude_outside"); }
  bool setExcludeOutside(bool value) noexcept { return set("exclude_outside", value); }
};

class IReverseSequenceLayer : public ILayer {
 public:
  using ILayer::ILayer;
  std::int32_t getBatchAxis() const noexcept { return get<std::int32_t>("batch_axis"); }
  bool setBatchAxis(std::int32_t value) noexcept { return set("batch_axis", value); }
  std::int32_t getSequenceAxis() const noexcept { return get<std::int32_t>("sequence_axis"); }
  bool setSequenceAxis(std::int32_t value) noexcept { return set("sequence_axis", value); }
};

class IRNNv2Layer : public facade::RNNBase {
 public:
  using facade::RNNBase::RNNBase;
  std::int32_t getLayerCount() const noexcept { return get<std::int32_t>("layers"); }
  std::int32_t getHiddenSize() const noexcept { return get<std::int32_t>("hidden_size"); }
  std::int32_t getMaxSeqLength() const noexcept { return get<std::int32_t>("max_length"); }
  std::int32_t getDataLength() const noexcept { return get<std::int32_t>("data_length"); }
  RNNOperation getOperation() const noexcept { return get<RNNOperation>("kind"); }
  bool setOperation(RNNOperation value) noexcept { return set("kind", value); }
  RNNInputMode getInputMode() const noexcept { return get<RNNInputMode>("input_mode"); }
  bool setInputMode(RNNInputMode value) noexcept { return set("input_mode", value); }
  RNNDirection getDirection() const noexcept { return get<RNNDirection>("direction"); }
  bool setDirection(RNNDirection value) noexcept { return set("direction", value); }
  ITensor* getHiddenState() const noexcept { return getInput(1); }
  bool setHiddenState(ITensor& value) noexcept { return setOperand(1, &value); }
  ITensor* getCellState() const noexcept { return getInput(2); }
  bool setCellState(ITensor& value) noexcept { return setOperand(2, &value); }
  ITensor* getSequenceLengths() const noexcept { return getInput(3); }
  bool setSequenceLengths(ITensor& value) noexcept { return setOperand(3, &value); }
};

class IRotaryEmbeddingLayer : public ILayer {
 public:
  using ILayer::ILayer;
  bool getInterleaved() const noexcept { return get<bool>("interleaved"); }
  bool setInterleaved(bool value) noexcept { return set("interleaved", value); }
  std::int32_t getRotaryEmbeddingDim() const noexcept { return get<std::int32_t>("rotary_embedding_dim"); }
  bool setRotaryEmbeddingDim(std::int32_t value) noexcept { return set("rotary_embedding_dim", value); }
};

class IScaleLayer : public ILayer {
 public:
  using ILayer::ILayer;
  ScaleMode getMode() const noexcept { return get<ScaleMode>("mode"); }
  bool setMode(ScaleMode value) noexcept { return set("mode", value); }
  std::int32_t getChannelAxis() const noexcept { return get<std::int32_t>("axis"); }
  bool setChannelAxis(std::int32_t value) noexcept { return set("axis", value); }
  Weights getShift() const noexcept { return getRole("shift"); }
  bool setShift(Weights value) noexcept { return setRole("shift", value); }
  Weights getScale() const noexcept { return getRole("scale"); }
  bool setScale(Weights value) noexcept { return setRole("scale", value); }
  Weights getPower() const noexcept { return getRole("power"); }
  bool setPower(Weights value) noexcept { return setRole("power", value); }
};

class IScatterLayer : public ILayer {
 public:
  using ILayer::ILayer;
  ScatterMode getMode() const noexcept { return get<ScatterMode>("mode"); }
  bool setMode(ScatterMode value) noexcept { return set("mode", value); }
  std::int32_t getAxis() const noexcept { return get<std::int32_t>("axis"); }
  bool setAxis(std::int32_t value) noexcept { return set("axis", value); }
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
  Permutation getFirstTranspose() const noexcept { return get<Permutation>("first_transpose"); }
  bool setFirstTranspose(Permutation value) noexcept { return set("first_transpose", value); }
  Dims getReshapeDimensions() const noexcept { return get<Dims>("shape"); }
  bool setReshapeDimensions(Dims value) noexcept { return set("shape", value); }
  Permutation getSecondTranspose() const noexcept { return get<Permutation>("second_transpose"); }
  bool setSecondTranspose(Permutation value) noexcept { return set("second_transpose", value); }
  bool getZeroIsPlaceholder() const noexcept { return get<bool>("zero_is_placeholder"); }
  bool setZeroIsPlaceholder(bool value) noexcept { return set("zero_is_placeholder", value); }
};

class ISliceLayer : public ILayer {
 public:
  using ILayer::ILayer;
  Dims getStart() const noexcept { return get<Dims>("start"); }
  bool setStart(Dims value) noexcept { return set("start", value); }
  Dims getSize() const noexcept { return get<Dims>("size"); }
  bool setSize(Dims value) noexcept { return set("size", value); }
  Dims getStride() const noexcept { return get<Dims>("stride"); }
  bool setStride(Dims value) noexcept { return set("stride", value); }
  Dims getAxes() const noexcept { return get<Dims>("axes"); }
  bool setAxes(Dims value) noexcept { return set("axes", value); }
  SampleMode getMode() const noexcept { return get<SampleMode>("mode"); }
  bool setMode(SampleMode value) noexcept { return set("mode", value); }
};

class ISoftMaxLayer : public ILayer {
 public:
  using ILayer::ILayer;
  std::uint32_t getAxes() const noexcept { return get<std::uint32_t>("axes"); }
  bool setAxes(std::uint32_t value) noexcept { return set("axes", value); }
};

class ISqueezeLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

class ITopKLayer : public ILayer {
 public:
  using ILayer::ILayer;
  TopKOperation getOperation() const noexcept { return get<TopKOperation>("kind"); }
  bool setOperation(TopKOperation value) noexcept { return set("kind", value); }
  std::int32_t getK() const noexcept { return get<std::int32_t>("k"); }
  bool setK(std::int32_t value) noexcept { return set("k", value); }
  std::uint32_t getReduceAxes() const noexcept { return get<std::uint32_t>("axes"); }
  bool setReduceAxes(std::uint32_t value) noexcept { return set("axes", value); }
  DataType getIndicesType() const noexcept { return get<DataType>("indices_type"); }
  bool setIndicesType(DataType value) noexcept { return set("indices_type", value); }
};

class ITripLimitLayer : public ILoopBoundaryLayer {
 public:
  using ILoopBoundaryLayer::ILoopBoundaryLayer;
  TripLimit getTripLimit() const noexcept { return get<TripLimit>("kind"); }
};

class IUnaryLayer : public ILayer {
 public:
  using ILayer::ILayer;
  UnaryOperation getOperation() const noexcept { return get<UnaryOperation>("kind"); }
  bool setOperation(UnaryOperation value) noexcept { return set("kind", value); }
};

class IUnsqueezeLayer : public ILayer {
 public:
  using ILayer::ILayer;
};

namespace facade {

class LayerMakers : public LayerOwner {
 public:
  using LayerOwner::LayerOwner;
  IActivationLayer* addActivation(ITensor& input, ActivationType type) noexcept {
    return add<IActivationLayer>(LayerType::kACTIVATION, {&input}, {{"kind", type}}, {});
  }
  IAssertionLayer* addAssertion(ITensor& condition, char const* message) noexcept {
    return add<IAssertionLayer>(LayerType::kASSERTION, {&condition}, {{"message", message}}, {});
  }
  IAttention* addAttention(ITensor& query, ITensor& key, ITensor& value, AttentionNormalizationOp normOp,
                           bool causal) noexcept {
    return add<IAttention>(LayerType::kATTENTION_OUTPUT, {&query, &key, &value},
                           {{"kind", normOp}, {"causal", causal}}, {});
  }
  IAttention* addAttentionV2(ITensor& query, ITensor& key, ITensor& value, AttentionNormalizationOp normOp,
                             CausalMaskKind causalKind) noexcept {
    return add<IAttention>(LayerType::kATTENTION_OUTPUT, {&query, &key, &value},
                           {{"kind", normOp}, {"causal", causalKind}}, {});
  }
  ICastLayer* addCast(ITensor& input, DataType toType) noexcept {
    return add<ICastLayer>(LayerType::kCAST, {&input}, {{"to_type", toType}}, {});
  }
  IConcatenationLayer* addConcatenation(ITensor* const* inputs, std::int32_t nbInputs) noexcept {
    return add<IConcatenationLayer>(LayerType::kCONCATENATION, listed(inputs, nbInputs), {}, {});
  }
  IConstantLayer* addConstant(Dims const& shape, Weights weights) noexcept {
    return add<IConstantLayer>(LayerType::kCONSTANT, {}, {{"shape", shape}}, {{"constant", weights}});
  }
  IConvolutionLayer* addConvolutionNd(ITensor& input, std::int64_t numOutputMaps, Dims const& kernelShape,
                                      Weights kernel, Weights bias) noexcept {
    return add<IConvolutionLayer>(LayerType::kCONVOLUTION, {&input},
                                  {{"maps", numOutputMaps}, {"window", kernelShape}},
                                  {{"kernel", kernel}, {"bias", bias}});
  }
  IConvolutionLayer* addConvolution(ITensor& input, std::int64_t numOutputMaps, Dims const& kernelShape,
                                    Weights kernel, Weights bias) noexcept {
    return add<IConvolutionLayer>(LayerType::kCONVOLUTION, {&input},
                                  {{"maps", numOutputMaps}, {"window", kernelShape}},
                                  {{"kernel", kernel}, {"bias", bias}});
  }
  ICumulativeLayer* addCumulative(ITensor& input, ITensor& axis, CumulativeOperation op, bool exclusive,
                                  bool reverse) noexcept {
    return add<ICumulativeLayer>(LayerType::kCUMULATIVE, {&input, &axis},
                                 {{"kind", op}, {"exclusive", exclusive}, {"reverse", reverse}}, {});
  }
  IDeconvolutionLayer* addDeconvolutionNd(ITensor& input, std::int64_t numOutputMaps, Dims const& kernelShape,
                                          Weights kernel, Weights bias) noexcept {
    return add<IDeconvolutionLayer>(LayerType::kDECONVOLUTION, {&input},
                                    {{"maps", numOutputMaps}, {"window", kernelShape}},
                                    {{"kernel", kernel}, {"bias", bias}});
  }
  IDeconvolutionLayer* addDeconvolution(ITensor& input, std::int64_t numOutputMaps, Dims const& kernelShape,
                                        Weights kernel, Weights bias) noexcept {
    return add<IDeconvolutionLayer>(LayerType::kDECONVOLUTION, {&input},
                                    {{"maps", numOutputMaps}, {"window", kernelShape}},
                                    {{"kernel", kernel}, {"bias", bias}});
  }
  IDequantizeLayer* addDequantize(ITensor& input, ITensor& scale) noexcept {
    return add<IDequantizeLayer>(LayerType::kDEQUANTIZE, {&input, &scale}, {}, {});
  }
  IDequantizeLayer* addDequantize(ITensor& input, ITensor& scale, DataType outputType) noexcept {
    return add<IDequantizeLayer>(LayerType::kDEQUANTIZE, {&input, &scale}, {{"to_type", outputType}}, {});
  }
  IDynamicQuantizeLayer* addDynamicQuantize(ITensor& input, std::int32_t axis, std::int32_t blockSize,
                                            DataType outputType, DataType scaleType) noexcept {
    return add<IDynamicQuantizeLayer>(
        LayerType::kDYNAMIC_QUANTIZE, {&input},
        {{"axis", axis}, {"block_size", blockSize}, {"to_type", outputType}, {"scale_type", scaleType}}, {});
  }
  IDynamicQuantizeLayer* addDynamicQuantizeV2(ITensor& input, Dims const& blockShape, DataType outputType,
                                              DataType scaleType) noexcept {
    return add<IDynamicQuantizeLayer>(
        LayerType::kDYNAMIC_QUANTIZE, {&input},
        {{"block_shape", blockShape}, {"to_type", outputType}, {"scale_type", scaleType}}, {});
  }
  IEinsumLayer* addEinsum(ITensor* const* inputs, std::int32_t nbInputs, char const* equation) noexcept {
    return add<IEinsumLayer>(LayerType::kEINSUM, listed(inputs, nbInputs), {{"equation", equation}}, {});
  }
  IElementWiseLayer* addElementWise(ITensor& input1, ITensor& input2, ElementWiseOperation op) noexcept {
    return add<IElementWiseLayer>(LayerType::kELEMENTWISE, {&input1, &input2}, {{"kind", op}}, {});
  }
  IFillLayer* addFill(Dims const& shape, FillOperation op) noexcept {
    return add<IFillLayer>(LayerType::kFILL, {}, {{"shape", shape}, {"kind", op}}, {});
  }
  IFillLayer* addFill(Dims const& shape, FillOperation op, DataType outputType) noexcept {
    return add<IFillLayer>(LayerType::kFILL, {}, {{"shape", shape}, {"kind", op}, {"to_type", outputType}},
                           {});
  }
  IFullyConnectedLayer* addFullyConnected(ITensor& input, std::int32_t numOutputs, Weights kernel,
                                          Weights bias) noexcept {
    return add<IFullyConnectedLayer>(LayerType::kFULLY_CONNECTED, {&input}, {{"maps", numOutputs}},
                                     {{"kernel", kernel}, {"bias", bias}});
  }
  IGatherLayer* addGather(ITensor& input, ITensor& indices, std::int32_t axis) noexcept {
    return add<IGatherLayer>(LayerType::kGATHER, {&input, &indices}, {{"axis", axis}}, {});
  }
  IGatherLayer* addGatherV2(ITensor& input, ITensor& indices, GatherMode mode) noexcept {
    return add<IGatherLayer>(LayerType::kGATHER, {&input, &indices}, {{"mode", mode}}, {});
  }
  IGridSampleLayer* addGridSample(ITensor& input, ITensor& grid) noexcept {
    return add<IGridSampleLayer>(LayerType::kGRID_SAMPLE, {&input, &grid}, {}, {});
  }
  IIdentityLayer* addIdentity(ITensor& input) noexcept {
    return add<IIdentityLayer>(LayerType::kIDENTITY, {&input}, {}, {});
  }
  IKVCacheUpdateLayer* addKVCacheUpdate(ITensor& cache, ITensor& update, ITensor& writeIndices,
                                        KVCacheMode cacheMode) noexcept {
    return add<IKVCacheUpdateLayer>(LayerType::kKVCACHE_UPDATE, {&cache, &update, &writeIndices},
                                    {{"cache_mode", cacheMode}}, {});
  }
  ILRNLayer* addLRN(ITensor& input, std::int64_t window, float alpha, float beta, float k) noexcept {
    return add<ILRNLayer>(LayerType::kLRN, {&input},
                          {{"size", window}, {"alpha", alpha}, {"beta", beta}, {"k", k}}, {});
  }
  IMatrixMultiplyLayer* addMatrixMultiply(ITensor& input0, MatrixOperation op0, ITensor& input1,
                                          MatrixOperation op1) noexcept {
    return add<IMatrixMultiplyLayer>(LayerType::kMATRIX_MULTIPLY, {&input0, &input1},
                                     {{"first", op0}, {"second", op1}}, {});
  }
  IMatrixMultiplyLayer* addMatrixMultiply(ITensor& input0, bool transpose0, ITensor& input1,
                                          bool transpose1) noexcept {
    return add<IMatrixMultiplyLayer>(LayerType::kMATRIX_MULTIPLY, {&input0, &input1},
                                     {{"first", transpose0}, {"second", transpose1}}, {});
  }
  IMoELayer* addMoE(ITensor& hiddenStates, ITensor& selectedExpertsForTokens,
                    ITensor& scoresForSelectedExperts) noexcept {
    return add<IMoELayer>(LayerType::kMOE,
                          {&hiddenStates, &selectedExpertsForTokens, &scoresForSelectedExperts}, {}, {});
  }
  INMSLayer* addNMS(ITensor& boxes, ITensor& scores, ITensor& maxOutputBoxesPerClass) noexcept {
    return add<INMSLayer>(LayerType::kNMS, {&boxes, &scores, &maxOutputBoxesPerClass}, {}, {});
  }
  INMSLayer* addNMS(ITensor& boxes, ITensor& scores, ITensor& maxOutputBoxesPerClass,
                    DataType indicesType) noexcept {
    return add<INMSLayer>(LayerType::kNMS, {&boxes, &scores, &maxOutputBoxesPerClass},
                          {{"indices_type", indicesType}}, {});
  }
  INonZeroLayer* addNonZero(ITensor& input) noexcept {
    return add<INonZeroLayer>(LayerType::kNON_ZERO, {&input}, {}, {});
  }
  INonZeroLayer* addNonZero(ITensor& input, DataType indicesType) noexcept {
    return add<INonZeroLayer>(LayerType::kNON_ZERO, {&input}, {{"indices_type", indicesType}}, {});
  }
  INormalizationLayer* addNormalization(ITensor& input, ITensor& scale, ITensor& bias,
                                        std::uint32_t axesMask) noexcept {
    return add<INormalizationLayer>(LayerType::kNORMALIZATION, {&input, &scale, &bias}, {{"axes", axesMask}},
                                    {});
  }
  INormalizationLayer* addNormalizationV2(ITensor& input, ITensor& scale, ITensor& bias,
                                          std::uint32_t axesMask) noexcept {
    return add<INormalizationLayer>(LayerType::kNORMALIZATION, {&input, &scale, &bias}, {{"axes", axesMask}},
                                    {});
  }
  IOneHotLayer* addOneHot(ITensor& indices, ITensor& values, ITensor& depth, std::int32_t axis) noexcept {
    return add<IOneHotLayer>(LayerType::kONE_HOT, {&indices, &values, &depth}, {{"axis", axis}}, {});
  }
  IPaddingLayer* addPaddingNd(ITensor& input, Dims const& prePadding, Dims const& postPadding) noexcept {
    return add<IPaddingLayer>(LayerType::kPADDING, {&input},
                              {{"pre_padding", prePadding}, {"post_padding", postPadding}}, {});
  }
  IPaddingLayer* addPadding(ITensor& input, Dims const& prePadding, Dims const& postPadding) noexcept {
    return add<IPaddingLayer>(LayerType::kPADDING, {&input},
                              {{"pre_padding", prePadding}, {"post_padding", postPadding}}, {});
  }
  IParametricReLULayer* addParametricReLU(ITensor& input, ITensor& slopes) noexcept {
    return add<IParametricReLULayer>(LayerType::kPARAMETRIC_RELU, {&input, &slopes}, {}, {});
  }
  IPoolingLayer* addPoolingNd(ITensor& input, PoolingType type, Dims const& windowSize) noexcept {
    return add<IPoolingLayer>(LayerType::kPOOLING, {&input}, {{"kind", type}, {"window", windowSize}}, {});
  }
  IPoolingLayer* addPooling(ITensor& input, PoolingType type, Dims const& windowSize) noexcept {
    return add<IPoolingLayer>(LayerType::kPOOLING, {&input}, {{"kind", type}, {"window", windowSize}}, {});
  }
  IQuantizeLayer* addQuantize(ITensor& input, ITensor& scale) noexcept {
    return add<IQuantizeLayer>(LayerType::kQUANTIZE, {&input, &scale}, {}, {});
  }
  IQuantizeLayer* addQuantize(ITensor& input, ITensor& scale, DataType outputType) noexcept {
    return add<IQuantizeLayer>(LayerType::kQUANTIZE, {&input, &scale}, {{"to_type", outputType}}, {});
  }
  IRaggedSoftMaxLayer* addRaggedSoftMax(ITensor& input, ITensor& bounds) noexcept {
    return add<IRaggedSoftMaxLayer>(LayerType::kRAGGED_SOFTMAX, {&input, &bounds}, {}, {});
  }
  IReduceLayer* addReduce(ITensor& input, ReduceOperation op, std::uint32_t axes, bool keepDims) noexcept {
    return add<IReduceLayer>(LayerType::kREDUCE, {&input},
                             {{"kind", op}, {"axes", axes}, {"keep_dims", keepDims}}, {});
  }
  IResizeLayer* addResize(ITensor& input) noexcept {
    return add<IResizeLayer>(LayerType::kRESIZE, {&input}, {}, {});
  }
  IReverseSequenceLayer* addReverseSequence(ITensor& input, ITensor& sequenceLens) noexcept {
    return add<IReverseSequenceLayer>(LayerType::kREVERSE_SEQUENCE, {&input, &sequenceLens}, {}, {});
  }
  IRNNv2Layer* addRNNv2(ITensor& input, std::int32_t layerCount, std::int32_t hiddenSize,
                        std::int32_t maxSeqLength, RNNOperation op) noexcept {
    return add<IRNNv2Layer>(
        LayerType::kRNN_V2, {&input},
        {{"layers", layerCount}, {"hidden_size", hiddenSize}, {"max_length", maxSeqLength}, {"kind", op}},
        {});
  }
  IRotaryEmbeddingLayer* addRotaryEmbedding(ITensor& input, ITensor& cosCache, ITensor& sinCache,
                                            bool interleaved, std::int32_t rotaryEmbeddingDim) noexcept {
    return add<IRotaryEmbeddingLayer>(
        LayerType::kROTARY_EMBEDDING, {&input, &cosCache, &sinCache},
        {{"interleaved", interleaved}, {"rotary_embedding_dim", rotaryEmbeddingDim}}, {});
  }
  IScaleLayer* addScaleNd(ITensor& input, ScaleMode mode, Weights shift, Weights scale,
                          Weights power) noexcept {
    return add<IScaleLayer>(LayerType::kSCALE, {&input}, {{"mode", mode}},
                            {{"shift", shift}, {"scale", scale}, {"power", power}});
  }
  IScaleLayer* addScaleNd(ITensor& input, ScaleMode mode, Weights shift, Weights scale, Weights power,
                          std::int32_t channelAxis) noexcept {
    return add<IScaleLayer>(LayerType::kSCALE, {&input}, {{"mode", mode}, {"axis", channelAxis}},
                            {{"shift", shift}, {"scale", scale}, {"power", power}});
  }
  IScaleLayer* addScale(ITensor& input, ScaleMode mode, Weights shift, Weights scale,
                        Weights power) noexcept {
    return add<IScaleLayer>(LayerType::kSCALE, {&input}, {{"mode", mode}},
                            {{"shift", shift}, {"scale", scale}, {"power", power}});
  }
  IScaleLayer* addScale(ITensor& input, ScaleMode mode, Weights shift, Weights scale, Weights power,
                        std::int32_t channelAxis) noexcept {
    return add<IScaleLayer>(LayerType::kSCALE, {&input}, {{"mode", mode}, {"axis", channelAxis}},
                            {{"shift", shift}, {"scale", scale}, {"power", power}});
  }
  IScatterLayer* addScatter(ITensor& data, ITensor& indices, ITensor& updates, ScatterMode mode) noexcept {
    return add<IScatterLayer>(LayerType::kSCATTER, {&data, &indices, &updates}, {{"mode", mode}}, {});
  }
  ISelectLayer* addSelect(ITensor& condition, ITensor& thenInput, ITensor& elseInput) noexcept {
    return add<ISelectLayer>(LayerType::kSELECT, {&condition, &thenInput, &elseInput}, {}, {});
  }
  IShapeLayer* addShape(ITensor& input) noexcept {
    return add<IShapeLayer>(LayerType::kSHAPE, {&input}, {}, {});
  }
  IShuffleLayer* addShuffle(ITensor& input) noexcept {
    return add<IShuffleLayer>(LayerType::kSHUFFLE, {&input}, {}, {});
  }
  ISliceLayer* addSlice(ITensor& input, Dims const& start, Dims const& shape, Dims const& stride) noexcept {
    return add<ISliceLayer>(LayerType::kSLICE, {&input},
                            {{"start", start}, {"size", shape}, {"stride", stride}}, {});
  }
  ISoftMaxLayer* addSoftMax(ITensor& input) noexcept {
    return add<ISoftMaxLayer>(LayerType::kSOFTMAX, {&input}, {}, {});
  }
  ISqueezeLayer* addSqueeze(ITensor& input, ITensor& axes) noexcept {
    return add<ISqueezeLayer>(LayerType::kSQUEEZE, {&input, &axes}, {}, {});
  }
  ITopKLayer* addTopK(ITensor& input, TopKOperation op, std::int32_t k, std::uint32_t axes) noexcept {
    return add<ITopKLayer>(LayerType::kTOPK, {&input}, {{"kind", op}, {"k", k}, {"axes", axes}}, {});
  }
  ITopKLayer* addTopK(ITensor& input, TopKOperation op, std::int32_t k, std::uint32_t axes,
                      DataType indicesType) noexcept {
    return add<ITopKLayer>(LayerType::kTOPK, {&input},
                           {{"kind", op}, {"k", k}, {"axes", axes}, {"indices_type", indicesType}}, {});
  }
  IUnaryLayer* addUnary(ITensor& input, UnaryOperation op) noexcept {
    return add<IUnaryLayer>(LayerType::kUNARY, {&input}, {{"kind", op}}, {});
  }
  IUnsqueezeLayer* addUnsqueeze(ITensor& input, ITensor& axes) noexcept {
    return add<IUnsqueezeLayer>(LayerType::kUNSQUEEZE, {&input, &axes}, {}, {});
  }

 protected:
  ILayer* wrapByType(core::Layer& layer) const {
    switch (layer.type) {
      case LayerType::kACTIVATION: return wrapAs<IActivationLayer>(layer);
      case LayerType::kASSERTION: return wrapAs<IAssertionLayer>(layer);
      case LayerType::kATTENTION_OUTPUT: return wrapAs<IAttention>(layer);
      case LayerType::kCAST: return wrapAs<ICastLayer>(layer);
      case LayerType::kCONCATENATION: return wrapAs<IConcatenationLayer>(layer);
      case LayerType::kCONDITION: return wrapAs<IConditionLayer>(layer);
      case LayerType::kCONSTANT: return wrapAs<IConstantLayer>(layer);
      case LayerType::kCONVOLUTION: return wrapAs<IConvolutionLayer>(layer);
      case LayerType::kCUMULATIVE: return wrapAs<ICumulativeLayer>(layer);
      case LayerType::kDECONVOLUTION: return wrapAs<IDeconvolutionLayer>(layer);
      case LayerType::kDEQUANTIZE: return wrapAs<IDequantizeLayer>(layer);
      case LayerType::kDYNAMIC_QUANTIZE: return wrapAs<IDynamicQuantizeLayer>(layer);
      case LayerType::kEINSUM: return wrapAs<IEinsumLayer>(layer);
      case LayerType::kELEMENTWISE: return wrapAs<IElementWiseLayer>(layer);
      case LayerType::kFILL: return wrapAs<IFillLayer>(layer);
      case LayerType::kFULLY_CONNECTED: return wrapAs<IFullyConnectedLayer>(layer);
      case LayerType::kGATHER: return wrapAs<IGatherLayer>(layer);
      case LayerType::kGRID_SAMPLE: return wrapAs<IGridSampleLayer>(layer);
      case LayerType::kIDENTITY: return wrapAs<IIdentityLayer>(layer);
      case LayerType::kCONDITIONAL_INPUT: return wrapAs<IIfConditionalInputLayer>(layer);
      case LayerType::kCONDITIONAL_OUTPUT: return wrapAs<IIfConditionalOutputLayer>(layer);
      case LayerType::kITERATOR: return wrapAs<IIteratorLayer>(layer);
      case LayerType::kKVCACHE_UPDATE: return wrapAs<IKVCacheUpdateLayer>(layer);
      case LayerType::kLOOP_OUTPUT: return wrapAs<ILoopOutputLayer>(layer);
      case LayerType::kLRN: return wrapAs<ILRNLayer>(layer);
      case LayerType::kMATRIX_MULTIPLY: return wrapAs<IMatrixMultiplyLayer>(layer);
      case LayerType::kMOE: return wrapAs<IMoELayer>(layer);
      case LayerType::kNMS: return wrapAs<INMSLayer>(layer);
      case LayerType::kNON_ZERO: return wrapAs<INonZeroLayer>(layer);
      case LayerType::kNORMALIZATION: return wrapAs<INormalizationLayer>(layer);
      case LayerType::kONE_HOT: return wrapAs<IOneHotLayer>(layer);
      case LayerType::kPADDING: return wrapAs<IPaddingLayer>(layer);
      case LayerType::kPARAMETRIC_RELU: return wrapAs<IParametricReLULayer>(layer);
      case LayerType::kPOOLING: return wrapAs<IPoolingLayer>(layer);
      case LayerType::kQUANTIZE: return wrapAs<IQuantizeLayer>(layer);
      case LayerType::kRAGGED_SOFTMAX: return wrapAs<IRaggedSoftMaxLayer>(layer);
      case LayerType::kRECURRENCE: return wrapAs<IRecurrenceLayer>(layer);
      case LayerType::kREDUCE: return wrapAs<IReduceLayer>(layer);
      case LayerType::kRESIZE: return wrapAs<IResizeLayer>(layer);
      case LayerType::kREVERSE_SEQUENCE: return wrapAs<IReverseSequenceLayer>(layer);
      case LayerType::kRNN_V2: return wrapAs<IRNNv2Layer>(layer);
      case LayerType::kROTARY_EMBEDDING: return wrapAs<IRotaryEmbeddingLayer>(layer);
      case LayerType::kSCALE: return wrapAs<IScaleLayer>(layer);
      case LayerType::kSCATTER: return wrapAs<IScatterLayer>(layer);
      case LayerType::kSELECT: return wrapAs<ISelectLayer>(layer);
      case LayerType::kSHAPE: return wrapAs<IShapeLayer>(layer);
      case LayerType::kSHUFFLE: return wrapAs<IShuffleLayer>(layer);
      case LayerType::kSLICE: return wrapAs<ISliceLayer>(layer);
      case LayerType::kSOFTMAX: return wrapAs<ISoftMaxLayer>(layer);
      case LayerType::kSQUEEZE: return wrapAs<ISqueezeLayer>(layer);
      case LayerType::kTOPK: return wrapAs<ITopKLayer>(layer);
      case LayerType::kTRIP_LIMIT: return wrapAs<ITripLimitLayer>(layer);
      case LayerType::kUNARY: return wrapAs<IUnaryLayer>(layer);
      case LayerType::kUNSQUEEZE: return wrapAs<IUnsqueezeLayer>(layer);
      default: return wrapAs<ILayer>(layer);
    }
  }
};

}  // namespace facade

}  // namespace nvinfer1
