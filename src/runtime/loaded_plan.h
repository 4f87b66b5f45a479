// A plan made ready on a device: what all its contexts share.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/resources.h"
#include "runtime/schedule.h"

namespace ingot::runtime {

// The weights of a plan in host memory, each aligned to plan::kAlignment.
struct HostWeights {
  std::vector<const std::byte*> addresses;  // One for each of Plan::weight_bytes.
  std::shared_ptr<const void> owner;
};

// Seconds.
struct LoadCosts {
  double upload = 0;
  double code = 0;
};

// Safe from any thread.
class LoadedPlan {
 public:
  // The CPU reads the weights where they are. Another device gets a copy.
  LoadedPlan(Resources& resources, plan::Plan plan, HostWeights weights);
  LoadedPlan(const LoadedPlan&) = delete;
  LoadedPlan& operator=(const LoadedPlan&) = delete;
  ~LoadedPlan();

  Resources& resources() const { return resources_; }
  Device& device() const { return resources_.device; }
  const plan::Plan& plan() const { return plan_; }
  const plan::Block& main() const { return plan_.blocks.front(); }
  Executable& executable() const { return *executable_; }
  const LoadCosts& costs() const { return costs_; }

  std::byte* weight(std::uint32_t index) const { return weights_[index]; }
  std::size_t weight_bytes() const { return weight_memory_->bytes(); }
  std::size_t code_bytes() const { return code_memory_->bytes(); }

  const StageBuffers& buffers(std::uint32_t block, std::uint32_t stage) const {
    return blocks_[block].stages[stage];
  }
  std::shared_ptr<const Placement> placement(std::uint32_t block, std::uint32_t stage, Integers slots) const;

 private:
  struct BlockSchedule {
    std::vector<StageBuffers> stages;
    mutable std::vector<PlacementCache> placements;
  };

  void place_weights(HostWeights weights);

  Resources& resources_;
  plan::Plan plan_;
  std::vector<BlockSchedule> blocks_;
  std::vector<std::byte*> weights_;
  std::shared_ptr<const void> weight_owner_;
  std::unique_ptr<Allocation> weight_memory_;
  std::unique_ptr<Allocation> code_memory_;
  std::unique_ptr<Executable> executable_;
  LoadCosts costs_;
};

}  // namespace ingot::runtime
