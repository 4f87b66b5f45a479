#include "cuda/tune/tuning_device.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <utility>

#include "cuda/run/device.h"
#include "cuda/run/launch_format.h"
#include "runtime/footprint.h"

namespace ingot::cuda {

TuningDevice::TuningDevice(const BackendOptions& options, const std::string& helper_cubin)
    : gpu(Gpu::get(options.tuning_device)),
      device(cuda::device(options.tuning_device)),
      scope_(gpu),
      memory_limit_(options.memory_limit),
      helper_(gpu.load(std::as_bytes(std::span(helper_cubin)), true)) {
  stream = device.create_stream();
  if (options.cache_folder.empty()) return;
  lock_file_ = open((options.cache_folder / "tuning.lock").c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666);
  if (lock_file_ >= 0) flock(lock_file_, LOCK_EX);
}

TuningDevice::~TuningDevice() {
  release_quietly(gpu, [&] { driver().destroy_stream(stream); });
  if (memory_ != nullptr) device.release(memory_, capacity_);
  if (lock_file_ >= 0) close(lock_file_);
}

std::byte* TuningDevice::noise(std::int64_t bytes) {
  const auto wanted = static_cast<std::size_t>(bytes);
  if (wanted > capacity_) {
    if ((memory_limit_ != 0 && wanted > memory_limit_) ||
        wanted > (device.free_memory() + capacity_) / 10 * 9)
      return nullptr;
    if (memory_ != nullptr) device.release(std::exchange(memory_, nullptr), std::exchange(capacity_, 0));
    memory_ = device.allocate(wanted);
    capacity_ = wanted;
  }
  run({.data = memory_, .bytes = bytes, .kind = TuningJob::fill});
  device.synchronize(stream);  // Kernels read their weights without waiting.
  return memory_;
}

LoadedLaunch TuningDevice::load(const Entrant& entrant) {
  const bool prefers_cache = header_of(*entrant.launch).prefers_cache != 0;
  std::shared_ptr<const Module>& module = modules_[{entrant.cubin, prefers_cache}];
  if (!module) module = gpu.load(std::as_bytes(std::span(*entrant.cubin)), prefers_cache);
  return {entrant.launch, module->function()};
}

void TuningDevice::run(TuningJob job) const {
  const LaunchConfig config{{528, 1, 1}, {256, 1, 1}, 0, stream, nullptr, 0};
  void* arguments[] = {&job};
  driver().launch(&config, helper_->function(), arguments, nullptr);
}

std::vector<std::int64_t> slots_at(const plan::Plan& plan, const plan::Block& block, int profile) {
  std::vector<std::int64_t> symbols;
  for (const plan::SymbolInfo& symbol : plan.symbols) symbols.push_back(symbol.opt[profile]);
  return runtime::all_slots(block, symbols);
}

}  // namespace ingot::cuda
