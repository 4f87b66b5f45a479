#pragma once

#include "cuda/backend.h"
#include "cuda/kernels/tuning_job.h"
#include "cuda/run/graph.h"

namespace ingot::cuda {

// A candidate, compiled.
struct Entrant {
  const plan::Launch* launch = nullptr;
  const std::string* cubin = nullptr;
};

// A GPU taken for timing: a stream, one piece of memory, and loaded kernels. While it lives, the GPU's
// context is current, and other processes that share the cache wait with their tuning.
class TuningDevice {
 public:
  TuningDevice(const BackendOptions& options, const std::string& helper_cubin);
  TuningDevice(const TuningDevice&) = delete;
  TuningDevice& operator=(const TuningDevice&) = delete;
  ~TuningDevice();

  // That many bytes of noise, in place of any earlier ones; null if they do not fit.
  std::byte* noise(std::int64_t bytes);
  LoadedLaunch load(const Entrant& entrant);
  void run(TuningJob job) const;
  double seconds(KernelGraph& graph, int runs) const { return time_graph(graph, 1, runs, device, stream); }

  Gpu& gpu;
  Device& device;
  StreamHandle stream = nullptr;

 private:
  ContextScope scope_;
  std::size_t memory_limit_;
  int lock_file_ = -1;
  std::shared_ptr<const Module> helper_;
  std::map<std::pair<const std::string*, bool>, std::shared_ptr<const Module>> modules_;
  std::byte* memory_ = nullptr;
  std::size_t capacity_ = 0;
};

// A block's slots at a profile's optimum.
std::vector<std::int64_t> slots_at(const plan::Plan& plan, const plan::Block& block, int profile);

}  // namespace ingot::cuda
