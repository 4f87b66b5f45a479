// Runs one block of a plan, stage by stage, and the blocks nested in it.
#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "runtime/loaded_plan.h"

namespace ingot::runtime {

// One launch, as a profile saw it.
struct StepTime {
  const plan::Step* step = nullptr;
  const plan::Launch* launch = nullptr;
  double seconds = 0;
  std::int64_t flops = 0;
  std::int64_t bytes_moved = 0;
};

struct RunOptions {
  StreamHandle stream = nullptr;
  int threads = 0;
  std::byte* worker_memory = nullptr;  // See Frame.
  // If set, the run waits for each step and appends its time.
  std::vector<StepTime>* profile = nullptr;
  // If set, a loop stops with Code::cancelled once it is true.
  const std::atomic<bool>* cancelled = nullptr;
  // Told of all memory that the run takes, before it is used. Tests fill it with poison.
  std::function<void(std::byte*, std::size_t)> on_fresh_memory;
  // Needed if the plan has custom operators.
  OperatorInstances* operators = nullptr;
};

// A tensor on the device, and the memory that it lies in unless that is someone else's.
struct DeviceTensor {
  std::byte* data = nullptr;
  Sizes shape;
  Lease memory;
};

// Whether kernels can use a block's input or output at this address.
bool is_aligned(const Device& device, const void* address, DType dtype);

// What the blocks of one run share.
struct RunState {
  const LoadedPlan& plan;
  const RunOptions& options;
  std::vector<std::int64_t>& symbols;
  RunStatus& status;

  Lease lease_arena(std::size_t bytes, Use use) const;
  Lease lease_tensor(std::size_t bytes) const;
  void copy(std::byte* to, const std::byte* from, std::size_t bytes) const;
};

// Can be run again and again. With the same shapes, a block of one stage allocates nothing on the host.
class BlockRun {
 public:
  // Asked for an output's memory once its size is known.
  using OutputSource = std::function<std::byte*(std::uint32_t output, std::size_t bytes)>;

  BlockRun(const LoadedPlan& plan, std::uint32_t block);

  void set_shapes(std::span<const Sizes> input_shapes, std::vector<std::int64_t>& symbols);
  // Those of the first stage after set_shapes, and all after a run.
  Integers slots() const { return slots_; }
  // What the first stage needs.
  std::size_t arena_bytes() const { return first_placement_->bytes; }

  // `arena` is for the first stage. If it is null, one is leased.
  void run(const RunState& state, std::span<std::byte* const> inputs, const OutputSource& outputs,
           std::byte* arena = nullptr);
  // Sets the shapes and runs, with outputs in leased memory.
  std::vector<DeviceTensor> call(const RunState& state, std::span<const DeviceTensor> arguments);

 private:
  Lease place_buffers(const RunState& state, std::uint32_t stage, const OutputSource& outputs,
                      std::byte* arena);
  void launch(const RunState& state, std::uint32_t stage);
  void do_control(const RunState& state, const plan::Control& control);
  std::vector<DeviceTensor> gather(const RunState& state, std::span<const plan::Port> ports) const;
  void adopt(const RunState& state, std::span<const plan::Port> ports, std::vector<DeviceTensor> results);
  std::byte* address(const plan::Address& address) const;

  const LoadedPlan& plan_;
  std::uint32_t index_;
  const plan::Block& block_;
  std::vector<std::int64_t> slots_;
  bool wraps_on_entry_ = false;
  std::shared_ptr<const Placement> first_placement_;
  std::vector<std::byte*> buffers_;
  std::vector<Lease> held_;  // By buffer: what outlives a stage. Empty for a block of one stage.
};

}  // namespace ingot::runtime
