#pragma once

#include "NvInfer.h"

#define NV_ONNX_PARSER_MAJOR 0
#define NV_ONNX_PARSER_MINOR 1
#define NV_ONNX_PARSER_PATCH 0

namespace nvonnxparser {

// clang-format off
enum class ErrorCode : int {
  kSUCCESS, kINTERNAL_ERROR, kMEM_ALLOC_FAILED, kMODEL_DESERIALIZE_FAILED, kINVALID_VALUE, kINVALID_GRAPH,
  kINVALID_NODE, kUNSUPPORTED_GRAPH, kUNSUPPORTED_NODE
};
enum class OnnxParserFlag : std::int32_t { kNATIVE_INSTANCENORM };
// clang-format on

using OnnxParserFlags = std::uint32_t;

// Its description names the node.
class IParserError {
 public:
  explicit IParserError(std::exception const& error)
      : code_(static_cast<ErrorCode>(ingot::trt::parser_code_of(error))), description_(error.what()) {}

  ErrorCode code() const { return code_; }
  char const* desc() const { return description_.c_str(); }
  char const* file() const { return ""; }
  char const* func() const { return "parse"; }
  int line() const { return 0; }
  int node() const { return -1; }
  char const* nodeName() const { return ""; }
  char const* nodeOperator() const { return ""; }

 private:
  ErrorCode code_;
  std::string description_;
};

class IParser : public nvinfer1::facade::Object {
 public:
  IParser(nvinfer1::INetworkDefinition& network, nvinfer1::ILogger& logger)
      : Object(logger), definition_(network.core()) {}

  bool parse(void const* model, std::size_t size, char const* modelPath = nullptr) noexcept {
    return read(model == nullptr ? "" : model, model == nullptr ? 0 : size, modelPath);
  }
  bool parseFromFile(char const* path, int /*verbosity*/) noexcept { return read(nullptr, 0, path); }
  bool parseWithWeightDescriptors(void const* model, std::size_t size) noexcept { return parse(model, size); }
  // As in TensorRT, only false is certain. Parsing lists every operator that is missing.
  bool supportsOperator(char const* name) const noexcept { return name != nullptr; }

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
      try {
        definition_->parse(model, size, path == nullptr ? "" : path);
      } catch (std::exception const& error) {
        errors_.emplace_back(error);
        throw;
      }
    });
  }

  std::shared_ptr<ingot::trt::Definition> definition_;
  std::deque<IParserError> errors_;
  OnnxParserFlags flags_ = 0;
};

class IParserRefitter : public nvinfer1::facade::Object {
 public:
  IParserRefitter(nvinfer1::IRefitter& refitter, nvinfer1::ILogger& logger)
      : Object(logger), refitter_(refitter.core()) {}

  bool refitFromBytes(void const* model, std::size_t size, char const* modelPath = nullptr) noexcept {
    return succeeds([&] { refitter_->set_from_model(model, size, modelPath == nullptr ? "" : modelPath); });
  }
  bool refitFromFile(char const* path) noexcept { return refitFromBytes(nullptr, 0, path); }

 private:
  std::shared_ptr<ingot::trt::Refitter> refitter_;
};

inline IParserRefitter* createParserRefitter(nvinfer1::IRefitter& refitter,
                                             nvinfer1::ILogger& logger) noexcept {
  return new IParserRefitter(refitter, logger);
}

inline IParser* createParser(nvinfer1::INetworkDefinition& network, nvinfer1::ILogger& logger) noexcept {
  return new IParser(network, logger);
}

}  // namespace nvonnxparser
