// Ingot cannot read UFF. This is here for the programs that include it and use only ONNX.
#pragma once

#include "NvInfer.h"

namespace nvuffparser {

enum class UffInputOrder : std::int32_t { kNCHW, kNHWC, kNC };

class IUffParser {
 public:
  virtual ~IUffParser() = default;

  bool registerInput(char const* /*name*/, nvinfer1::Dims /*dims*/, UffInputOrder /*order*/) noexcept {
    return true;
  }
  bool registerOutput(char const* /*name*/) noexcept { return true; }
  bool parse(char const* /*file*/, nvinfer1::INetworkDefinition& network,
             nvinfer1::DataType /*weightsType*/ = nvinfer1::DataType::kFLOAT) noexcept {
    return network.succeeds(
        [] { ingot::trt::fail("Ingot cannot read UFF; convert the TensorFlow model to ONNX"); });
  }
  bool parseBuffer(char const* buffer, std::size_t /*size*/, nvinfer1::INetworkDefinition& network,
                   nvinfer1::DataType weightsType = nvinfer1::DataType::kFLOAT) noexcept {
    return parse(buffer, network, weightsType);
  }
  void destroy() noexcept { delete this; }
};

inline IUffParser* createUffParser() noexcept { return new IUffParser; }
inline void shutdownProtobufLibrary() noexcept {}

}  // namespace nvuffparser
