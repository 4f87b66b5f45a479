#pragma once

#include "NvInfer.h"

#define NV_ONNX_PARSER_MAJOR 0
#define NV_ONNX_PARSER_MINOR 1
#define NV_ONNX_PARSER_PATCH 0

using SubGraph_t = std::pair<std::vector<std::size_t>, bool>;
using SubGraphCollection_t = std::vector<SubGraph_t>;

namespace nvonnxparser {

using OnnxParserFlags = std::uint32_t;

// Its description names the node.
class IParserError {
 public:
  explicit IParserError(std::exception const& error)
      : code_(static_cast<ErrorCode>(ingot::trt::parser_code_of(error))),
        description_(error.what()),
        node_(ingot::trt::node_of_error(description_)) {}

  ErrorCode code() const { return code_; }
  char const* desc() const { return description_.c_str(); }
  char const* file() const { return ""; }
  char const* func() const { return "parse"; }
  int line() const { return 0; }
  int node() const { return -1; }
  char const* nodeName() const { return node_.name.c_str(); }
  char const* nodeOperator() const { return node_.op.c_str(); }
  char const* const* localFunctionStack() const { return nullptr; }
  std::int32_t localFunctionStackSize() const { return 0; }

 private:
  ErrorCode code_;
  ingot::trt::Text description_;
  ingot::trt::NodeOfError node_;
};

class IParser : public nvinfer1::facade::Object {
 public:
  IParser(nvinfer1::INetworkDefinition& network, nvinfer1::ILogger& logger)
      : Object(logger), network_(network), definition_(network.core()) {}

  bool parse(void const* model, std::size_t size, char const* modelPath = nullptr) noexcept {
    return read(model == nullptr ? "" : model, model == nullptr ? 0 : size, modelPath);
  }
  bool parseFromFile(char const* path, int /*verbosity*/) noexcept { return read(nullptr, 0, path); }
  bool parseWithWeightDescriptors(void const* model, std::size_t size) noexcept { return parse(model, size); }
  bool setBuilderConfig(nvinfer1::IBuilderConfig const* /*config*/) noexcept { return true; }
  nvinfer1::ITensor const* getLayerOutputTensor(char const* name, std::int64_t index) noexcept {
    for (ingot::trt::Layer const& layer : definition_->layers) {
      if (name != nullptr && layer.parsed_name == name &&
          static_cast<std::size_t>(index) < layer.outputs.size())
        return network_.wrap(layer.outputs[index]);
    }
    return nullptr;
  }
  char const* const* getUsedVCPluginLibraries(std::int64_t& count) const noexcept {
    count = 0;
    return nullptr;
  }

  // ---- Parsing in steps, with weights from the caller's memory

  bool loadModelProto(void const* model, std::size_t size, char const* modelPath = nullptr) noexcept {
    return isLoaded_ = parse(model, size, modelPath);
  }
  bool loadInitializer(char const* name, void const* data, std::size_t size) noexcept {
    return nvinfer1::facade::edit(*this, *definition_, [&] {
      definition_->replace_initializer(nvinfer1::facade::text(name), data, size);
    });
  }
  bool parseModelProto() noexcept { return isLoaded_; }

  // ---- What is supported

  // As in TensorRT, only false is certain.
  bool supportsOperator(char const* name) const noexcept {
    return name != nullptr && ingot::trt::supports_operator(name);
  }
  bool supportsModelV2(void const* model, std::size_t size, char const* modelPath = nullptr) noexcept {
    subgraphs_.clear();
    return succeeds([&] {
             subgraphs_ = ingot::trt::find_subgraphs(model, size, modelPath == nullptr ? "" : modelPath);
           }) &&
           parse(model, size, modelPath);
  }
  bool supportsModel(void const* model, std::size_t size, SubGraphCollection_t& subgraphs,
                     char const* modelPath = nullptr) noexcept {
    bool const isSupported = supportsModelV2(model, size, modelPath);
    subgraphs.clear();
    for (ingot::trt::Subgraph const& part : subgraphs_)
      subgraphs.emplace_back(std::vector<std::size_t>(part.nodes.begin(), part.nodes.end()),
                             part.is_supported);
    return isSupported;
  }
  std::int64_t getNbSubgraphs() noexcept { return static_cast<std::int64_t>(subgraphs_.size()); }
  bool isSubgraphSupported(std::int64_t index) noexcept {
    return attempt(false, [&] { return subgraphs_.at(index).is_supported; });
  }
  std::int64_t* getSubgraphNodes(std::int64_t index, std::int64_t& length) noexcept {
    length = 0;
    return orNull([&] {
      length = static_cast<std::int64_t>(subgraphs_.at(index).nodes.size());
      return subgraphs_[index].nodes.data();
    });
  }

  int getNbErrors() const noexcept { return static_cast<int>(errors_.size()); }
  IParserError const* getError(int index) const noexcept {
    return index >= 0 && index < getNbErrors() ? &errors_[index] : nullptr;
  }
  void clearErrors() noexcept { errors_.clear(); }

  void setFlags(OnnxParserFlags flags) noexcept { flags_ = flags; }
  OnnxParserFlags getFlags() const noexcept { return flags_; }
  void setFlag(OnnxParserFlag flag) noexcept { flags_ |= 1U << static_cast<int>(flag); }
  void clearFlag(OnnxParserFlag flag) noexcept { flags_ &= ~(1U << static_cast<int>(flag)); }
  bool getFlag(OnnxParserFlag flag) const noexcept { return (flags_ >> static_cast<int>(flag) & 1) != 0; }

 private:
  bool read(void const* model, std::size_t size, char const* path) noexcept {
    return succeeds([&] {
      ingot::trt::catching([&] { definition_->parse(model, size, path == nullptr ? "" : path); },
                           [&](std::exception const& error) {
                             errors_.emplace_back(error);
                             return true;
                           });
    });
  }

  nvinfer1::INetworkDefinition& network_;
  std::shared_ptr<ingot::trt::Definition> definition_;
  std::vector<ingot::trt::Subgraph> subgraphs_;
  bool isLoaded_ = false;
  std::deque<IParserError> errors_;
  OnnxParserFlags flags_ = 0;
};

class IParserRefitter : public nvinfer1::facade::Object {
 public:
  IParserRefitter(nvinfer1::IRefitter& refitter, nvinfer1::ILogger& logger)
      : Object(logger), refitter_(refitter.core()) {}

  bool refitFromBytes(void const* model, std::size_t size, char const* modelPath = nullptr) noexcept {
    return noting([&] { refitter_->set_from_model(model, size, modelPath == nullptr ? "" : modelPath); });
  }
  bool refitFromFile(char const* path) noexcept { return refitFromBytes(nullptr, 0, path); }

  bool loadModelProto(void const* model, std::size_t size, char const* modelPath = nullptr) noexcept {
    return isLoaded_ = refitFromBytes(model, size, modelPath);
  }
  bool loadInitializer(char const* name, void const* data, std::size_t size) noexcept {
    return noting([&] { refitter_->set_bytes(nvinfer1::facade::text(name), data, size); });
  }
  bool refitModelProto() noexcept { return isLoaded_; }

  int getNbErrors() const noexcept { return static_cast<int>(errors_.size()); }
  IParserError const* getError(int index) const noexcept {
    return index >= 0 && index < getNbErrors() ? &errors_[index] : nullptr;
  }
  void clearErrors() noexcept { errors_.clear(); }

 private:
  template <class Work>
  bool noting(Work const& work) noexcept {
    return succeeds([&] {
      ingot::trt::catching(work, [&](std::exception const& error) {
        errors_.emplace_back(error);
        return true;
      });
    });
  }

  std::deque<IParserError> errors_;
  std::shared_ptr<ingot::trt::Refitter> refitter_;
  bool isLoaded_ = false;
};

inline IParserRefitter* createParserRefitter(nvinfer1::IRefitter& refitter,
                                             nvinfer1::ILogger& logger) noexcept {
  return new IParserRefitter(refitter, logger);
}

inline IParser* createParser(nvinfer1::INetworkDefinition& network, nvinfer1::ILogger& logger) noexcept {
  return new IParser(network, logger);
}

}  // namespace nvonnxparser
