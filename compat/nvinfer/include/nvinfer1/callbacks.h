// The interfaces that a program implements. None is noexcept, so that the overrides of every generation fit.
#pragma once

#include "nvinfer1/basics.h"

namespace nvinfer1 {

using InterfaceKind = char const*;

class InterfaceInfo {
 public:
  InterfaceKind kind;
  std::int32_t major;
  std::int32_t minor;
};

class IVersionedInterface {
 public:
  virtual ~IVersionedInterface() = default;
  virtual APILanguage getAPILanguage() const { return APILanguage::kCPP; }
  virtual InterfaceInfo getInterfaceInfo() const { return {"", 1, 0}; }
};

class ILogger : public IVersionedInterface {
 public:
  enum class Severity : std::int32_t { kINTERNAL_ERROR, kERROR, kWARNING, kINFO, kVERBOSE };

  virtual void log(Severity severity, char const* msg) = 0;
};

class ILoggerFinder : public IVersionedInterface {
 public:
  virtual ILogger* findLogger() = 0;
};

// Ingot takes no reference, and touches a recorder only to report to it.
class IErrorRecorder : public IVersionedInterface {
 public:
  using ErrorDesc = char const*;
  using RefCount = std::int32_t;
  enum : std::size_t { kMAX_DESC_LENGTH = 127 };

  virtual std::int32_t getNbErrors() const = 0;
  virtual ErrorCode getErrorCode(std::int32_t errorIdx) const = 0;
  virtual ErrorDesc getErrorDesc(std::int32_t errorIdx) const = 0;
  virtual bool hasOverflowed() const = 0;
  virtual void clear() = 0;
  virtual bool reportError(ErrorCode val, ErrorDesc desc) = 0;
  virtual RefCount incRefCount() = 0;
  virtual RefCount decRefCount() = 0;
};

class IProfiler : public IVersionedInterface {
 public:
  virtual void reportLayerTime(char const* layerName, float ms) = 0;
};

class IProgressMonitor : public IVersionedInterface {
 public:
  virtual void phaseStart(char const* phaseName, char const* parentPhase, std::int32_t nbSteps) = 0;
  virtual bool stepComplete(char const* phaseName, std::int32_t step) = 0;
  virtual void phaseFinish(char const* phaseName) = 0;
};

// Each generation's way to free leads to the one before.
class IGpuAllocator : public IVersionedInterface {
 public:
  virtual void* allocate(std::uint64_t size, std::uint64_t alignment, AllocatorFlags flags) = 0;
  virtual void* reallocate(void* /*baseAddr*/, std::uint64_t /*alignment*/, std::uint64_t /*newSize*/) {
    return nullptr;
  }
  virtual void* allocateAsync(std::uint64_t size, std::uint64_t alignment, AllocatorFlags flags,
                              cudaStream_t /*stream*/) {
    return allocate(size, alignment, flags);
  }
  virtual bool deallocateAsync(void* memory, cudaStream_t /*stream*/) { return deallocate(memory); }
#if NV_TENSORRT_MAJOR >= 10
  virtual bool deallocate(void* memory) = 0;
#else
  virtual bool deallocate(void* memory) {
    free(memory);
    return true;
  }
  virtual void free(void* /*memory*/) {}
#endif
};

class IGpuAsyncAllocator : public IGpuAllocator {
 public:
  void* allocateAsync(std::uint64_t size, std::uint64_t alignment, AllocatorFlags flags,
                      cudaStream_t stream) override = 0;
  bool deallocateAsync(void* memory, cudaStream_t stream) override = 0;
  void* allocate(std::uint64_t size, std::uint64_t alignment, AllocatorFlags flags) override {
    return allocateAsync(size, alignment, flags, nullptr);
  }
  bool deallocate(void* memory) override { return deallocateAsync(memory, nullptr); }
};

class IOutputAllocator : public IVersionedInterface {
 public:
  virtual void* reallocateOutput(char const* /*tensorName*/, void* /*currentMemory*/, std::uint64_t /*size*/,
                                 std::uint64_t /*alignment*/) {
    return nullptr;
  }
  virtual void* reallocateOutputAsync(char const* tensorName, void* currentMemory, std::uint64_t size,
                                      std::uint64_t alignment, cudaStream_t /*stream*/) {
    return reallocateOutput(tensorName, currentMemory, size, alignment);
  }
  virtual void notifyShape(char const* tensorName, Dims const& dims) = 0;
};

class IStreamReader : public IVersionedInterface {
 public:
  virtual std::int64_t read(void* destination, std::int64_t nbBytes) = 0;
};

class IStreamReaderV2 : public IVersionedInterface {
 public:
  virtual std::int64_t read(void* destination, std::int64_t nbBytes, cudaStream_t stream) = 0;
  virtual bool seek(std::int64_t offset, SeekPosition where) = 0;
};

class IStreamWriter : public IVersionedInterface {
 public:
  virtual std::int64_t write(void const* data, std::int64_t nbBytes) = 0;
};

class IDebugListener : public IVersionedInterface {
 public:
  virtual bool processDebugTensor(void const* addr, TensorLocation location, DataType type, Dims const& shape,
                                  char const* name, cudaStream_t stream) = 0;
};

class IInt8Calibrator : public IVersionedInterface {
 public:
  virtual std::int32_t getBatchSize() const = 0;
  virtual bool getBatch(void* bindings[], char const* names[], std::int32_t nbBindings) = 0;
  virtual void const* readCalibrationCache(std::size_t& length) = 0;
  virtual void writeCalibrationCache(void const* ptr, std::size_t length) = 0;
  virtual CalibrationAlgoType getAlgorithm() = 0;
};

class IInt8EntropyCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() override { return CalibrationAlgoType::kENTROPY_CALIBRATION; }
};

class IInt8EntropyCalibrator2 : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() override { return CalibrationAlgoType::kENTROPY_CALIBRATION_2; }
};

class IInt8MinMaxCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() override { return CalibrationAlgoType::kMINMAX_CALIBRATION; }
};

class IInt8LegacyCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() override { return CalibrationAlgoType::kLEGACY_CALIBRATION; }
  virtual double getQuantile() const = 0;
  virtual double getRegressionCutoff() const = 0;
  virtual void const* readHistogramCache(std::size_t& length) = 0;
  virtual void writeHistogramCache(void const* ptr, std::size_t length) = 0;
};

}  // namespace nvinfer1
