#pragma once

#include "NvInfer.h"

namespace nvonnxparser {

// Programs implement this for their own use. Nothing here reads it.
class IOnnxConfig {
 public:
  using Verbosity = std::int32_t;

  virtual ~IOnnxConfig() = default;
  virtual void setModelDtype(nvinfer1::DataType type) = 0;
  virtual nvinfer1::DataType getModelDtype() const = 0;
  virtual char const* getModelFileName() const = 0;
  virtual void setModelFileName(char const* name) = 0;
  virtual char const* getTextFileName() const = 0;
  virtual void setTextFileName(char const* name) = 0;
  virtual char const* getFullTextFileName() const = 0;
  virtual void setFullTextFileName(char const* name) = 0;
  virtual Verbosity getVerbosityLevel() const = 0;
  virtual void setVerbosityLevel(Verbosity level) = 0;
  virtual void addVerbosity() = 0;
  virtual void reduceVerbosity() = 0;
  virtual bool getPrintLayerInfo() const = 0;
  virtual void setPrintLayerInfo(bool prints) = 0;
#if NV_TENSORRT_MAJOR < 10
  virtual void destroy() = 0;
#endif
};

}  // namespace nvonnxparser
