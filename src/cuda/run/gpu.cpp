#include "cuda/run/gpu.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/error.h"
#include "cuda/run/device.h"

namespace ingot::cuda {

int device_count(std::string* reason) {
  int count = 0;
  if (driver_problem().empty()) driver().device_count(&count);
  if (count == 0 && reason != nullptr)
    *reason = driver_problem().empty() ? "the NVIDIA driver sees no GPU" : driver_problem();
  return count;
}

Module::Module(Gpu& gpu, std::span<const std::byte> cubin, bool prefers_cache) : gpu_(gpu) {
  const ContextScope scope(gpu);
  const CaptureExemption exemption;
  driver().load_module(&module_, cubin.data());
  driver().module_function(&function_, module_, "entry");
  int fixed = 0;
  driver().function_attribute(&fixed, FunctionAttribute::static_shared_bytes, function_);
  driver().set_function_attribute(function_, FunctionAttribute::max_dynamic_shared_bytes,
                                  gpu.attribute(DeviceAttribute::shared_bytes_per_block) - fixed);
  // Kernels can overlap on a multiprocessor only if they agree on how it divides L1 from shared memory.
  if (!prefers_cache) driver().set_function_attribute(function_, FunctionAttribute::shared_carveout, 100);
}

Module::~Module() {
  release_quietly(gpu_, [&] { driver().unload_module(module_); });
}

Gpu& Gpu::get(int ordinal) {
  static std::mutex mutex;
  // Never destroyed: engines in other static objects may outlive any order of destruction.
  static auto* const gpus = new std::map<int, std::unique_ptr<Gpu>>;
  std::string reason;
  const int count = device_count(&reason);
  if (count == 0) fail(Code::no_device, "no GPU can be used: {}; use --device cpu", reason);
  if (ordinal < 0 || ordinal >= count) {
    fail(Code::no_device, "there is no GPU cuda:{}; this machine has cuda:0 to cuda:{}", ordinal, count - 1);
  }
  const std::lock_guard lock(mutex);
  std::unique_ptr<Gpu>& gpu = (*gpus)[ordinal];
  if (!gpu) gpu.reset(new Gpu(ordinal));
  return *gpu;
}

Gpu::Gpu(int ordinal) : ordinal_(ordinal) {
  driver().device_get(&handle_, ordinal);
  char name[256] = {};
  driver().device_name(name, sizeof name - 1, handle_);
  name_ = name;
  capability_ =
      10 * attribute(DeviceAttribute::capability_major) + attribute(DeviceAttribute::capability_minor);
}

int Gpu::attribute(DeviceAttribute which) const {
  int value = 0;
  driver().device_attribute(&value, which, handle_);
  return value;
}

ContextHandle Gpu::context() {
  std::call_once(context_made_, [&] { driver().retain_primary_context(&context_, handle_); });
  return context_;
}

std::shared_ptr<const Module> Gpu::load(std::span<const std::byte> cubin, bool prefers_cache) {
  const XXH128_hash_t hash = XXH3_128bits(cubin.data(), cubin.size());
  const std::lock_guard lock(mutex_);
  std::weak_ptr<const Module>& entry = modules_[{hash.high64, hash.low64, prefers_cache}];
  std::shared_ptr<const Module> module = entry.lock();
  if (!module) entry = module = std::make_shared<const Module>(*this, cubin, prefers_cache);
  return module;
}

ContextScope::ContextScope(Gpu& gpu) {
  driver().current_context(&previous_);
  if (previous_ == gpu.context()) {
    previous_ = nullptr;
  } else {
    driver().set_context(gpu.context());
  }
}

ContextScope::~ContextScope() {
  if (previous_ != nullptr) driver().set_context.status(previous_);
}

}  // namespace ingot::cuda
