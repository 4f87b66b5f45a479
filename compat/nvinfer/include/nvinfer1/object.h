// What the classes of this interface share: failure as a message and a null or false result.
#pragma once

#include <algorithm>
#include <cstdio>
#include <memory>
#include <new>
#include <stdexcept>

#include "ingot/tensorrt/engine.h"
#include "ingot/tensorrt/plugin.h"
#include "nvinfer1/callbacks.h"

namespace nvinfer1 {
namespace facade {

namespace core = ::ingot::trt;
using core::Text;

inline Dims invalidDims() { return Dims{-1, {}}; }

template <class Sizes>
Dims toDims(Sizes const& sizes) {
  if (sizes.size() > Dims::MAX_DIMS) core::fail("a tensor has more axes than Dims can hold");
  Dims dims{static_cast<std::int32_t>(sizes.size()), {}};
  for (std::size_t i = 0; i < sizes.size(); ++i) dims.d[i] = static_cast<DimensionSize>(sizes[i]);
  return dims;
}

inline core::Shape toShape(Dims const& dims) {
  if (dims.nbDims < 0 || dims.nbDims > Dims::MAX_DIMS) core::fail("nbDims must be from 0 to 8");
  return core::Shape(dims.d, dims.d + dims.nbDims);
}

inline Text text(char const* given) {
  if (given == nullptr) core::fail("a name is null");
  return given;
}

// Lends a list of int64 as int32, for as long as it lives.
class NarrowValues {
 public:
  std::int32_t const* keep(core::Shape const& values) {
    std::vector<std::int32_t>& narrow = lists_[values];
    narrow.assign(values.begin(), values.end());
    return narrow.data();
  }

 private:
  std::map<core::Shape, std::vector<std::int32_t>> lists_;
};

template <class Flag>
constexpr std::uint32_t bitOf(Flag flag) {
  return 1U << static_cast<int>(flag);
}

// An object uses the error recorder of the one that made it, for as long as that one lives.
struct Channel {
  ILogger* logger;
  IErrorRecorder* recorder;
  std::weak_ptr<Channel> maker;

  IErrorRecorder* findRecorder() const {
    if (recorder != nullptr) return recorder;
    std::shared_ptr<Channel> const living = maker.lock();
    return living ? living->findRecorder() : nullptr;
  }
};

class Object {
 public:
  explicit Object(ILogger& logger) : channel_(new Channel{&logger, nullptr, {}}) {}
  explicit Object(Object const* maker)
      : channel_(new Channel{maker->channel_->logger, nullptr, maker->channel_}) {}
  Object(Object const&) = delete;
  Object& operator=(Object const&) = delete;
  virtual ~Object() = default;

  void destroy() noexcept { delete this; }
  void setErrorRecorder(IErrorRecorder* recorder) noexcept { channel_->recorder = recorder; }
  IErrorRecorder* getErrorRecorder() const noexcept { return channel_->findRecorder(); }
  ILogger* getLogger() const noexcept { return channel_->logger; }

  // The rest is not TensorRT's.

  template <class Result, class Work>
  Result attempt(Result fallback, Work const& work) const noexcept {
    core::catching([&] { fallback = work(); }, Reporter{this});
    return fallback;
  }
  template <class Work>
  auto orNull(Work const& work) const noexcept -> decltype(work()) {
    return attempt<decltype(work())>(nullptr, work);
  }
  template <class Work>
  bool succeeds(Work const& work) const noexcept {
    return attempt(false, [&] {
      work();
      return true;
    });
  }

  // For what Ingot cannot do. It reports that, and gives false.
  bool lacks(char const* what) const noexcept {
    report(std::invalid_argument((Text("Ingot does not support ") + what).c_str()));
    return false;
  }
  void warnOfNoEffect(Text const& what) const noexcept {
    getLogger()->log(ILogger::Severity::kWARNING, (what + " has no effect in Ingot").c_str());
  }
  template <class T>
  bool keepHint(char const* name, T& kept, T const& given) noexcept {
    if (given != kept) warnOfNoEffect(Text("the setting ") + name);
    kept = given;
    return true;
  }

  core::Log log() const {
    ILogger* const logger = getLogger();
    return [logger](int severity, Text const& message) {
      logger->log(static_cast<ILogger::Severity>(severity), message.c_str());
    };
  }
  std::weak_ptr<void> lifetime() const { return channel_; }

 private:
  struct Reporter {
    Object const* object;
    bool operator()(std::exception const& error) const {
      object->report(error);
      return false;
    }
  };

  void report(std::exception const& error) const {
    getLogger()->log(ILogger::Severity::kERROR, error.what());
    if (IErrorRecorder* const recorder = getErrorRecorder()) {
      Text const brief = Text(error.what()).substr(0, IErrorRecorder::kMAX_DESC_LENGTH);
      recorder->reportError(static_cast<ErrorCode>(core::error_code_of(error)), brief.c_str());
    }
  }

  std::shared_ptr<Channel> channel_;
};

inline std::shared_ptr<void> useAllocator(IGpuAllocator* allocator) {
  if (allocator == nullptr) return nullptr;
  return core::use_allocator(
      [allocator](std::size_t bytes, std::size_t alignment) {
        return allocator->allocate(bytes, alignment, 0);
      },
      [allocator](void* memory) { allocator->deallocate(memory); });
}

}  // namespace facade

// For plugins: the logger of the latest builder or runtime that was made in C++, or else stderr.
inline ILogger* getLogger() noexcept {
  struct ToStderr final : ILogger {
    void log(Severity severity, char const* message) override {
      if (severity <= Severity::kWARNING) std::fprintf(stderr, "%s\n", message);
    }
  };
  static ToStderr fallback;
  void* const latest = facade::core::plugin_logger();
  return latest != nullptr ? static_cast<ILogger*>(latest) : &fallback;
}

// Programs of generation 7 derive from it.
class IHostMemory {
 public:
  IHostMemory() = default;
  explicit IHostMemory(facade::core::Blob blob) : blob_(std::move(blob)) {}
  virtual ~IHostMemory() = default;

  virtual void* data() const noexcept { return const_cast<void*>(blob_.data); }
  virtual std::size_t size() const noexcept { return blob_.size; }
  virtual DataType type() const noexcept { return DataType::kINT8; }
  virtual void destroy() noexcept { delete this; }

 private:
  facade::core::Blob blob_{};
};

}  // namespace nvinfer1

using nvinfer1::getLogger;
