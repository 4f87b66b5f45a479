#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "cuda/run/driver.h"

namespace ingot::cuda {

class Gpu;

// A cubin, loaded. Its one kernel is called `entry`.
class Module {
 public:
  Module(Gpu& gpu, std::span<const std::byte> cubin, bool prefers_cache);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  FunctionHandle function() const { return function_; }

 private:
  Gpu& gpu_;
  ModuleHandle module_ = nullptr;
  FunctionHandle function_ = nullptr;
};

// One CUDA context of a GPU, and what engines share in it. It lasts as long as the process, though the
// program may destroy the context.
class Gpu {
 public:
  // In the thread's current context if that is on this GPU, and otherwise in the GPU's primary context. Fails
  // with Code::no_device if there is no such GPU.
  static Gpu& get(int ordinal);

  int ordinal() const { return ordinal_; }
  const std::string& name() const { return name_; }
  int capability() const { return capability_; }  // 90 for sm_90.
  int attribute(DeviceAttribute which) const;

  // Identical kernels load once, however many engines hold them.
  std::shared_ptr<const Module> load(std::span<const std::byte> cubin, bool prefers_cache);

 private:
  friend class ContextScope;
  explicit Gpu(int ordinal);

  // A primary context is created on first use: it takes a tenth of a second, and half a gigabyte.
  ContextHandle context();
  void adopt_current_context();
  // Pushes the context, unless it is current. False, and nothing pushed, if it has been destroyed.
  bool enter(bool& has_pushed);
  bool is_destroyed();

  int ordinal_;
  int handle_ = 0;
  std::string name_;
  int capability_ = 0;
  std::once_flag context_made_;
  std::atomic<ContextHandle> context_ = nullptr;
  std::uint64_t context_id_ = 0;  // A handle may come back for a new context, but this does not.
  // A byte in a context that the program made. It tells whether the handle may still be passed to the driver.
  std::byte* witness_ = nullptr;
  std::uint64_t witness_id_ = 0;
  std::mutex mutex_;
  std::map<std::tuple<std::uint64_t, std::uint64_t, bool>, std::weak_ptr<const Module>> modules_;
};

// Makes a GPU's context current, and then gives the caller's back. Fails if it has been destroyed.
class ContextScope {
 public:
  explicit ContextScope(Gpu& gpu);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  bool has_pushed_ = false;
};

// Lets this thread allocate or load while a caller captures a stream, which would otherwise spoil its graph.
class CaptureExemption {
 public:
  CaptureExemption() { driver().exchange_capture_mode(&mode_); }
  CaptureExemption(const CaptureExemption&) = delete;
  CaptureExemption& operator=(const CaptureExemption&) = delete;
  ~CaptureExemption() { driver().exchange_capture_mode.status(&mode_); }

 private:
  static constexpr int kRelaxed = 2;
  int mode_ = kRelaxed;
};

// For destructors: at exit the driver may be gone already, and its objects with it.
template <class Release>
void release_quietly(Gpu& gpu, Release release) noexcept {
  try {
    const ContextScope scope(gpu);
    const CaptureExemption exemption;
    release();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace ingot::cuda
