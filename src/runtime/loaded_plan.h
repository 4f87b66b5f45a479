// A plan made ready on a device: what all its contexts share.
#pragma once

#include <functional>
#include <memory>
#include <shared_mutex>
#include <span>
#include <vector>

#include "base/file.h"
#include "runtime/resources.h"
#include "runtime/schedule.h"
#include "runtime/shared_weights.h"
#include "runtime/streaming.h"

namespace ingot::runtime {

// The weights of a plan in a file that is read on demand.
class WeightFile {
 public:
  virtual ~WeightFile() = default;
  virtual std::size_t offset_of(std::size_t weight) const = 0;
  // To the host.
  virtual void read(std::size_t weight, std::byte* to) const = 0;
  // Pieces of the file that cover all the weights, in any order and from any thread.
  virtual void read_all(const ByteSource::Visitor& visit) const = 0;
};

// The weights of a plan in host memory, each aligned to plan::kAlignment.
struct HostWeights {
  std::vector<const std::byte*> addresses;  // One for each of Plan::weight_bytes.
  Image image;                              // That they lie in.
  std::shared_ptr<const WeightFile> file;   // In place of those two.
  std::vector<std::uint64_t> checksums;     // Of each, if the plan is to share them with others.
};

// What a plan may hold, within the process's limit.
struct Allowance {
  std::shared_ptr<Resources> part;  // With a limit of its own, or null.
  // Other variants of the model may follow, so there must be room left for one to stream its weights.
  bool is_shared = false;
};

// Seconds.
struct LoadCosts {
  double upload = 0;
  double code = 0;
};

// Safe from any thread.
class LoadedPlan {
 public:
  // The CPU reads the weights where they are, and another device gets a copy. If a limit has no room for
  // them, they are streamed.
  LoadedPlan(Resources& resources, plan::Plan plan, HostWeights weights, Allowance allowance = {});
  LoadedPlan(const LoadedPlan&) = delete;
  LoadedPlan& operator=(const LoadedPlan&) = delete;
  ~LoadedPlan();

  Resources& resources() const { return resources_; }
  // What keeps them alive, for memory that outlives the plan.
  const std::shared_ptr<Resources>& own_resources() const { return own_resources_; }
  Device& device() const { return resources_.device; }
  const plan::Plan& plan() const { return plan_; }
  const plan::Block& main() const { return plan_.blocks.front(); }
  const LoadCosts& costs() const { return costs_; }
  std::byte* weight(std::uint32_t index) const { return weights_[index]; }
  bool shares_weights() const { return !shared_weights_.empty(); }
  bool streams_weights() const { return !pieces_.empty(); }

  const StageBuffers& buffers(std::uint32_t block, std::uint32_t stage) const {
    return blocks_[block].stages[stage];
  }
  std::shared_ptr<const Placement> placement(std::uint32_t block, std::uint32_t stage, Integers slots) const;

  // Launches a stage's steps. Unless `seconds` is empty, it waits, and gets the time of each.
  void launch(std::uint32_t block, std::uint32_t stage, const Frame& frame, std::span<double> seconds) const;

  // Held while a run is put on a stream.
  [[nodiscard]] std::shared_lock<std::shared_mutex> keep_weights() const;
  // Waits for the runs that have begun, and copies the weights of a plan with the same kernels over its own.
  void take_weights_of(const LoadedPlan& other) const;

  // Fails, with a limit under which a run that needs `bytes` would fit.
  [[noreturn]] void refuse_run(std::size_t bytes, const Resources::Bound& bound) const;

 private:
  struct BlockSchedule {
    std::vector<StageBuffers> stages;
    mutable std::vector<PlacementCache> placements;
  };

  void fit_to_limit(bool is_shared);
  void place_weights();
  WeightKey key_of(std::size_t weight) const;
  void borrow_weights();
  void offer_weights();
  void copy_resident_weights(std::span<const std::size_t> offsets);
  // Calls `launch_piece` for each, once its weights are on their way.
  void stream(const std::vector<Piece>& pieces, const Frame& frame,
              const std::function<void(const Piece&)>& launch_piece) const;
  // `bytes` may reach into the weights that follow it in memory.
  void upload(std::byte* to, std::size_t weight, std::size_t bytes, StreamHandle stream) const;

  std::shared_ptr<Resources> own_resources_;
  Resources& resources_;
  plan::Plan plan_;
  std::vector<BlockSchedule> blocks_;
  HostWeights host_weights_;
  std::vector<std::byte*> weights_;
  std::vector<std::shared_ptr<std::byte>> shared_weights_;  // Null where the weight is its own.
  std::shared_ptr<Allocation> weight_memory_;
  std::shared_ptr<void> offered_;  // What a plan that borrows from this one holds.
  std::unique_ptr<Allocation> code_memory_;

  // These are set if weights are streamed.
  Pieces pieces_;
  bool overlaps_ = false;
  plan::Plan split_plan_;
  std::size_t resident_limit_ = 0;  // From this limit on they would not be.

  std::unique_ptr<Executable> executable_;
  LoadCosts costs_;
  mutable std::shared_mutex weights_in_use_;
};

}  // namespace ingot::runtime
