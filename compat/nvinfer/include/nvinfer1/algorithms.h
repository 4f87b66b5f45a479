// Ingot chooses its own kernels. These let a program's selector compile; the build warns that it is not
// called.
#pragma once

#include "nvinfer1/callbacks.h"

namespace nvinfer1 {

class IAlgorithmIOInfo {
 public:
  virtual ~IAlgorithmIOInfo() = default;
  virtual TensorFormat getTensorFormat() const = 0;
  virtual DataType getDataType() const = 0;
  virtual Dims getStrides() const = 0;
  virtual std::int64_t getVectorizedDim() const = 0;
  virtual std::int64_t getComponentsPerElement() const = 0;
};

class IAlgorithmVariant {
 public:
  virtual ~IAlgorithmVariant() = default;
  virtual std::int64_t getImplementation() const = 0;
  virtual std::int64_t getTactic() const = 0;
};

class IAlgorithmContext {
 public:
  virtual ~IAlgorithmContext() = default;
  virtual char const* getName() const = 0;
  virtual Dims getDimensions(std::int32_t index, OptProfileSelector select) const = 0;
  virtual std::int32_t getNbInputs() const = 0;
  virtual std::int32_t getNbOutputs() const = 0;
};

class IAlgorithm {
 public:
  virtual ~IAlgorithm() = default;
  virtual IAlgorithmIOInfo const& getAlgorithmIOInfo(std::int32_t index) const = 0;
  virtual IAlgorithmIOInfo const* getAlgorithmIOInfoByIndex(std::int32_t index) const = 0;
  virtual IAlgorithmVariant const& getAlgorithmVariant() const = 0;
  virtual float getTimingMSec() const = 0;
  virtual std::size_t getWorkspaceSize() const = 0;
};

class IAlgorithmSelector : public IVersionedInterface {
 public:
  virtual std::int32_t selectAlgorithms(IAlgorithmContext const& context, IAlgorithm const* const* choices,
                                        std::int32_t nbChoices, std::int32_t* selection) = 0;
  virtual void reportAlgorithms(IAlgorithmContext const* const* algoContexts,
                                IAlgorithm const* const* algoChoices, std::int32_t nbAlgorithms) = 0;
};

}  // namespace nvinfer1
