#pragma once

#include <vector>

#include "cuda/run/dependencies.h"
#include "cuda/run/gpu.h"
#include "runtime/device.h"

namespace ingot::cuda {

struct LoadedLaunch {
  const plan::Launch* launch = nullptr;
  FunctionHandle function = nullptr;
};

// The buffers that a launch uses, at the frame's addresses. Weights, which never change, are left out.
std::vector<Access> accesses_of(const plan::Launch& launch, const plan::Block& block, const Frame& frame);

// Kernels as a CUDA graph. The GPU's context must be current for every call.
class KernelGraph {
 public:
  explicit KernelGraph(Gpu& gpu);
  KernelGraph(const KernelGraph&) = delete;
  KernelGraph& operator=(const KernelGraph&) = delete;
  ~KernelGraph();

  // `after` numbers the kernels in the order in which they were added.
  void add(const LoadedLaunch& kernel, const Frame& frame, std::span<const int> after);
  // Gives a kernel new addresses, for the launches that follow.
  void update(int index, const LoadedLaunch& kernel, const Frame& frame);
  // No kernel can be added after the first launch.
  void launch(StreamHandle stream);

 private:
  Gpu& gpu_;
  GraphHandle graph_ = nullptr;
  GraphExecHandle executable_ = nullptr;
  std::vector<GraphNodeHandle> nodes_;
};

// The seconds that one kernel of a graph of `kernels` takes: the median of `runs` launches, after one more.
double time_graph(KernelGraph& graph, int kernels, int runs, Device& device, StreamHandle stream);

}  // namespace ingot::cuda
