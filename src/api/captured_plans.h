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
  // The same for a variant, which a refit replaces with none until its inputs come again.
  std::shared_ptr<const void> add_variant() { return add(nullptr); }
  // Those that are captured now. Fails if one cannot take the weights of `next`, which may be null.
  Plans ready_for(const runtime::LoadedPlan* next);

 private:
  BriefMutex mutex_;
  std::vector<std::weak_ptr<const std::shared_ptr<const runtime::LoadedPlan>>> plans_;
};

}  // namespace ingot::api
