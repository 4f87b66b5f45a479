// One of Ingot's parts, as the node that ONNX Runtime runs.
#pragma once

#include <mutex>
#include <set>

#include "api.h"
#include "ingot/engine.h"

namespace ingot::ort {

// Its tensors are on the host. Safe from any thread.
class FusedNode : public OrtNodeComputeInfo {
 public:
  FusedNode(Engine engine, const OrtNode* node, int threads);

 private:
  struct Runner {
    Context context;
    std::set<std::string> sized_by_data;
  };

  void compute(OrtKernelContext* call);
  void run(Runner& runner, OrtKernelContext* call) const;

  Engine engine_;
  int threads_;
  // The engine's tensors, by their places in the node.
  std::map<std::string, std::size_t> inputs_;
  std::map<std::size_t, TensorInfo> outputs_;
  std::mutex mutex_;
  std::vector<Runner> idle_;
};

}  // namespace ingot::ort
