#pragma once

#include "NvInfer.h"
#include "ingot/tensorrt/caffe.h"

namespace nvcaffeparser1 {

class IBlobNameToTensor {
 public:
  explicit IBlobNameToTensor(nvinfer1::INetworkDefinition& network) : network_(network) {}

  // Null if there is no such blob.
  nvinfer1::ITensor* find(char const* name) const noexcept {
    ingot::trt::NetworkTensor* const tensor = name == nullptr ? nullptr : network_.core()->find_tensor(name);
    return tensor == nullptr ? nullptr : network_.wrap(tensor);
  }

 private:
  nvinfer1::INetworkDefinition& network_;
};

class IBinaryProtoBlob {
 public:
#if NV_TENSORRT_MAJOR == 7
  using Dimensions = nvinfer1::DimsNCHW;
#else
  using Dimensions = nvinfer1::Dims4;
#endif

  explicit IBinaryProtoBlob(ingot::trt::Text const& path)
      : values_(ingot::trt::read_binary_proto(path, shape_)) {
    if (shape_.size() > 4) ingot::trt::fail("the blob has more than four axes");
    shape_.insert(shape_.begin(), 4 - shape_.size(), 1);
  }

  void const* getData() const noexcept { return values_.data(); }
  Dimensions getDimensions() const noexcept { return Dimensions(size(0), size(1), size(2), size(3)); }
  nvinfer1::DataType getDataType() const noexcept { return nvinfer1::DataType::kFLOAT; }
  void destroy() noexcept { delete this; }

 private:
  int size(int axis) const { return static_cast<int>(shape_[axis]); }

  ingot::trt::Shape shape_;
  std::vector<float> values_;
};

// The builder's flags choose the precision, whatever the type of weights that is asked for.
class ICaffeParser {
 public:
  // The result lasts as long as the parser. Failures go to the network's logger.
  IBlobNameToTensor const* parse(char const* deploy, char const* model, nvinfer1::INetworkDefinition& network,
                                 nvinfer1::DataType /*weightType*/) noexcept {
    return network.orNull([&] {
      ingot::trt::parse_caffe(*network.core(), nvinfer1::facade::text(deploy), model == nullptr ? "" : model);
      return blobsOf(network);
    });
  }
  IBlobNameToTensor const* parseBuffers(void const* deploy, std::size_t deployLength, void const* model,
                                        std::size_t modelLength, nvinfer1::INetworkDefinition& network,
                                        nvinfer1::DataType /*weightType*/) noexcept {
    return network.orNull([&] {
      ingot::trt::parse_caffe(*network.core(), deploy, deployLength, model,
                              model == nullptr ? 0 : modelLength);
      return blobsOf(network);
    });
  }

  IBinaryProtoBlob* parseBinaryProto(char const* path) noexcept {
    return nvinfer1::facade::Object(*nvinfer1::getLogger()).orNull([&] {
      return new IBinaryProtoBlob(nvinfer1::facade::text(path));
    });
  }

  void setProtobufBufferSize(std::size_t /*bytes*/) noexcept {}
  void setPluginNamespace(char const* /*name*/) noexcept {}
  void destroy() noexcept { delete this; }

 private:
  IBlobNameToTensor const* blobsOf(nvinfer1::INetworkDefinition& network) {
    blobs_.emplace_back(network);
    return &blobs_.back();
  }

  std::deque<IBlobNameToTensor> blobs_;
};

inline ICaffeParser* createCaffeParser() noexcept { return new ICaffeParser; }
inline void shutdownProtobufLibrary() noexcept {}

}  // namespace nvcaffeparser1
