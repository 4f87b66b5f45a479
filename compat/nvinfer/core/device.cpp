// What a TensorRT program settles through CUDA itself, and not through arguments.
#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "common.h"
#include "ingot/tensorrt/engine.h"

namespace ingot::trt {
namespace {

template <class Function>
Function* driver_function(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  return driver == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(driver, name));
}

class UsersAllocator final : public Allocator {
 public:
  UsersAllocator(std::function<void*(std::size_t, std::size_t)> allocate, std::function<void(void*)> release)
      : allocate_(std::move(allocate)), release_(std::move(release)) {}

  void* allocate(std::size_t bytes, std::size_t alignment) override {
    return is_retired_ ? nullptr : allocate_(bytes, alignment);
  }
  void release(void* memory, std::size_t /*bytes*/) noexcept override {
    if (!is_retired_) release_(memory);
  }
  // The user may destroy the allocator from now on.
  void retire() { is_retired_ = true; }

 private:
  std::function<void*(std::size_t, std::size_t)> allocate_;
  std::function<void(void*)> release_;
  std::atomic<bool> is_retired_ = false;
};

class AllocatorLease {
 public:
  explicit AllocatorLease(std::shared_ptr<UsersAllocator> allocator) : allocator_(std::move(allocator)) {
    const std::scoped_lock lock(mutex_);
    set_allocator(allocator_, device_);
    latest_[device_] = this;
  }
  AllocatorLease(const AllocatorLease&) = delete;
  AllocatorLease& operator=(const AllocatorLease&) = delete;
  ~AllocatorLease() {
    try {
      const std::scoped_lock lock(mutex_);
      if (latest_[device_] == this) set_allocator(nullptr, device_);
      trim_memory(device_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a device that has failed frees nothing more.
    }
    allocator_->retire();
  }

 private:
  static inline std::mutex mutex_;
  // Never destroyed, since a user's static objects may hold leases.
  static inline auto& latest_ = *new std::map<std::string, const AllocatorLease*>;
  std::string device_ = current_device();
  std::shared_ptr<UsersAllocator> allocator_;
};

// Even one that Ingot cannot use: the program may have memory on it.
bool may_have_gpu() {
  constexpr int kStubLibrary = 34;
  constexpr int kNoDevice = 100;
  auto* const start = driver_function<int(unsigned)>("cuInit");
  if (start == nullptr) return false;
  const int status = start(0);
  return status != kStubLibrary && status != kNoDevice;
}

}  // namespace

Text current_device() {
  if (const char* chosen = std::getenv("INGOT_DEVICE"); chosen != nullptr && *chosen != '\0') return chosen;
  // Not "auto": that may fall back to the CPU, and the program's addresses are on the GPU.
  if (!may_have_gpu()) return "cpu";
  if (std::string reason; gpu_count(&reason) == 0) {
    throw Error(Code::no_device,
                fmt::format("no GPU can be used: {}; to run on host memory, set INGOT_DEVICE=cpu", reason));
  }
  int ordinal = 0;
  auto* const get_device = driver_function<int(int*)>("cuCtxGetDevice");
  return fmt::format("cuda:{}", get_device != nullptr && get_device(&ordinal) == 0 ? ordinal : 0);
}

void record_event(void* event, void* stream) {
  auto* const record = driver_function<int(void*, void*)>("cuEventRecord");
  if (record == nullptr || record(event, stream) != 0)
    refuse("the event for consumed inputs cannot be recorded");
}

std::shared_ptr<void> use_allocator(std::function<void*(std::size_t, std::size_t)> allocate,
                                    std::function<void(void*)> release) {
  return std::make_shared<AllocatorLease>(
      std::make_shared<UsersAllocator>(std::move(allocate), std::move(release)));
}

}  // namespace ingot::trt
