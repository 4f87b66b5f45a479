#pragma once

#include <vector>

#include "cuda/run/driver.h"
#include "cuda/run/launch_format.h"
#include "runtime/device.h"

namespace ingot::cuda {

// A launch with its sizes and addresses filled in. The GPU's context must be current.
class KernelCall {
 public:
  KernelCall(FunctionHandle function, const plan::Launch& launch, const Frame& frame);
  KernelCall(const KernelCall&) = delete;
  KernelCall& operator=(const KernelCall&) = delete;

  void launch(StreamHandle stream);
  // Valid while this lives.
  KernelNodeParameters node_parameters();

 private:
  static constexpr std::size_t kMostArgumentBytes = 4096;

  FunctionHandle function_;
  LaunchHeader header_;
  unsigned grid_ = 0;
  alignas(64) std::byte arguments_[kMostArgumentBytes];
  void* argument_list_[1] = {arguments_};
};

}  // namespace ingot::cuda
