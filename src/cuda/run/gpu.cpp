#include "cuda/run/gpu.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <optional>

#include "base/error.h"
#include "cuda/run/device.h"

namespace ingot::cuda {
namespace {

// Nothing if the thread has no context, or one that has been destroyed.
std::optional<std::uint64_t> current_context_id() {
  std::uint64_t id = 0;
  const Status status = driver().context_id.status(nullptr, &id);
  if (status == kInvalidContext || status == kContextDestroyed) return std::nullopt;
  if (status != 0) throw_driver_error("cuCtxGetId", status);
  return id;
}

ContextHandle current_context() {
  ContextHandle context = nullptr;
  driver().current_context(&context);
  return context;
}

bool is_primary(ContextHandle context, int device) {
  unsigned flags = 0;
  int is_active = 0;
  driver().primary_context_state(device, &flags, &is_active);
  if (is_active == 0) return false;
  ContextHandle primary = nullptr;
  driver().retain_primary_context(&primary, device);
  driver().release_primary_context(device);
  return context == primary;
}

// The id of the thread's context, if the program made that itself, on this GPU.
std::optional<std::uint64_t> programs_own_context(int ordinal) {
  const ContextHandle context = current_context();
  const std::optional<std::uint64_t> id = context != nullptr ? current_context_id() : std::nullopt;
  if (!id) return std::nullopt;
  int wanted = 0;
  int device = 0;
  driver().device_get(&wanted, ordinal);
  driver().context_device(&device);
  return device == wanted && !is_primary(context, device) ? id : std::nullopt;
}

// Unique in the process, and 0 once the memory is freed. Nothing if the driver cannot tell.
std::optional<std::uint64_t> allocation_id(const std::byte* memory) {
  constexpr int kBufferId = 7;
  std::uint64_t id = 0;
  void* answer = &id;
  if (driver().pointer_attributes.status(1, &kBufferId, &answer, memory) != 0) return std::nullopt;
  return id;
}

void pop_context() {
  ContextHandle popped = nullptr;
  driver().pop_context.status(&popped);
}

}  // namespace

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
  static auto& primaries = *new std::map<int, Gpu*>;
  static auto& adopted = *new std::map<std::uint64_t, Gpu*>;  // By the context's id.
  std::string reason;
  const int count = device_count(&reason);
  if (count == 0) fail(Code::no_device, "no GPU can be used: {}; use --device cpu", reason);
  if (ordinal < 0 || ordinal >= count) {
    fail(Code::no_device, "there is no GPU cuda:{}; this machine has cuda:0 to cuda:{}", ordinal, count - 1);
  }
  const std::lock_guard lock(mutex);
  if (const std::optional<std::uint64_t> id = programs_own_context(ordinal)) {
    if (adopted.contains(*id)) return *adopted[*id];
    std::unique_ptr<Gpu> gpu(new Gpu(ordinal));
    gpu->adopt_current_context();
    return *(adopted[*id] = gpu.release());
  }
  Gpu*& primary = primaries[ordinal];
  if (primary == nullptr || primary->is_destroyed()) primary = new Gpu(ordinal);
  return *primary;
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
  if (context_ != nullptr) return context_;
  std::call_once(context_made_, [&] {
    ContextHandle primary = nullptr;
    driver().retain_primary_context(&primary, handle_);
    driver().context_id(primary, &context_id_);
    context_ = primary;
  });
  return context_;
}

void Gpu::adopt_current_context() {
  const CaptureExemption exemption;
  driver().context_id(nullptr, &context_id_);
  driver().allocate(&witness_, 1);
  witness_id_ = allocation_id(witness_).value_or(0);
  context_ = current_context();
}

bool Gpu::enter(bool& has_pushed) {
  const ContextHandle own = context();
  has_pushed = false;
  if (current_context() == own) return current_context_id() == context_id_;
  if (witness_ != nullptr && allocation_id(witness_).value_or(witness_id_) != witness_id_) return false;

  const Status status = driver().push_context.status(own);
  if (status == kInvalidContext || status == kContextDestroyed) return false;
  if (status != 0) throw_driver_error("cuCtxPushCurrent", status);
  std::uint64_t id = 0;
  has_pushed = driver().context_id.status(nullptr, &id) == 0 && id == context_id_;
  if (!has_pushed) pop_context();
  return has_pushed;
}

bool Gpu::is_destroyed() {
  if (context_ == nullptr) return false;
  bool has_pushed = false;
  const bool exists = enter(has_pushed);
  if (has_pushed) pop_context();
  return !exists;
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
  if (gpu.enter(has_pushed_)) return;
  fail(Code::device,
       "the CUDA context of this engine on cuda:{} has been destroyed, as by cudaDeviceReset; load the "
       "engine again",
       gpu.ordinal());
}

ContextScope::~ContextScope() {
  if (has_pushed_) pop_context();
}

}  // namespace ingot::cuda
