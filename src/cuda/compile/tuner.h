#pragma once

#include "cuda/compile/backend.h"
#include "cuda/compile/emitter.h"
#include "cuda/run/gpu.h"
#include "runtime/device.h"

namespace ingot::cuda {

struct Entrant {
  const plan::Launch* launch = nullptr;
  const std::string* cubin = nullptr;
};

std::string tuning_device_name(const BackendOptions& options);

// Times candidates on the GPU, on noise. While it lives, other processes' tuners wait.
class Tuner {
 public:
  Tuner(const BackendOptions& options, const std::string& helper_cubin);
  Tuner(const Tuner&) = delete;
  Tuner& operator=(const Tuner&) = delete;
  ~Tuner();

  // Each entrant's seconds, as a link in a chain of itself; infinite if its result is not the majority's.
  // Empty if the tensors do not fit in memory.
  std::vector<double> time(const plan::Plan& plan, const plan::Block& block, const Choice& choice,
                           const std::vector<Entrant>& entrants);

 private:
  class Bench;

  bool reserve(std::size_t bytes);
  FunctionHandle load(const std::string& cubin, bool prefers_cache);

  Gpu& gpu_;
  Device& device_;
  std::size_t memory_limit_;
  int lock_file_ = -1;
  StreamHandle stream_ = nullptr;
  std::vector<std::shared_ptr<const Module>> modules_;
  FunctionHandle helper_ = nullptr;
  std::byte* memory_ = nullptr;
  std::size_t capacity_ = 0;
};

}  // namespace ingot::cuda
