#pragma once

#include <memory>
#include <vector>

#include "base/mutex.h"
#include "runtime/loaded_plan.h"

namespace ingot::api {

// The plans of one engine that callers have captured in CUDA graphs. Such a graph has the addresses of the
// weights in it, so a refit must write the new ones there too. Safe from any thread.
class CapturedPlans {
 public:
  using Plans = std::vector<std::shared_ptr<const runtime::LoadedPlan>>;

  // The plan counts as captured while the result lives.
  std::shared_ptr<const void> add(std::shared_ptr<const runtime::LoadedPlan> plan);
  // Those that are captured now. Fails if the weights of `next` do not suit the kernels of one.
  Plans ready_for(const runtime::LoadedPlan& next);

 private:
  BriefMutex mutex_;
  std::vector<std::weak_ptr<const std::shared_ptr<const runtime::LoadedPlan>>> plans_;
};

}  // namespace ingot::api
