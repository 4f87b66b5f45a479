// One context's use of a plan: the caller's shapes and addresses, and the way to and from the device.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/block_run.h"

namespace ingot::runtime {

// Memory of the caller's.
struct Binding {
  std::byte* data = nullptr;
  bool on_host = false;
};

// An output that was left unbound, in memory that Ingot allocated.
struct OwnedOutput {
  std::byte* data = nullptr;
  std::shared_ptr<const void> owner;
};

// For one thread at a time.
class Execution {
 public:
  // Outputs for the host come from `host_outputs`, which must outlive them.
  Execution(std::shared_ptr<const LoadedPlan> plan, MemoryPool& host_outputs);

  void bind_input(std::size_t index, Binding memory, DType dtype, Integers shape);
  // Where only a run tells the output's shape, `shape` says how much room there is.
  void bind_output(std::size_t index, Binding memory, DType dtype, Integers shape);
  // Each run then allocates it, on the device or on the host; see `output`.
  void unbind_output(std::size_t index, bool on_host);
  // Forgets every address, but not the work done for the last shapes.
  void unbind_all();
  // Takes the addresses and shapes of one whose plan has the same inputs and outputs.
  void bind_like(const Execution& other);
  // In place of a leased arena. Null leases again.
  void set_arena(std::byte* memory, std::size_t bytes);

  const LoadedPlan& plan() const { return *plan_; }
  const std::shared_ptr<const LoadedPlan>& shared_plan() const { return plan_; }
  // As the last run left them.
  Integers symbols() const { return symbols_; }
  RunStatus& status() { return *status_; }
  bool was_captured() const { return !captured_arenas_.empty(); }

  // For the inputs that are bound.
  std::size_t arena_bytes();
  Sizes output_shape(std::size_t index);

  // Returns once the work is on the stream, and whatever goes to the host has arrived. If it waited for that,
  // it raises what the kernels reported; otherwise a later call does.
  void enqueue(const RunOptions& options);
  // Of the last run. The context lets go of it.
  OwnedOutput take_output(std::size_t index) { return std::move(outputs_[index].owned); }

 private:
  struct Output {
    std::optional<Binding> bound;
    Sizes bound_shape;
    bool wanted_on_host = false;
    OwnedOutput owned;
    // For the run in progress.
    std::byte* written = nullptr;
    std::byte* destination = nullptr;
    std::size_t bytes = 0;
    Lease late_staging;

    bool on_host() const { return bound ? bound->on_host : wanted_on_host; }
  };

  void resolve_shapes();
  // Whether the output is bound to the memory of the input that it updates.
  bool is_shared(std::size_t index) const;
  void check_overlap(std::size_t index) const;
  void check_bound_outputs() const;
  bool needs_staging(const Binding& memory, DType dtype) const;
  bool needs_staging(const Output& output, DType dtype) const;
  std::size_t staging_bytes() const;
  std::byte* arena_for_capture(std::size_t bytes);
  // That many of the CPU's threads get their working space from the staging memory.
  void enqueue_whole(const RunOptions& options, int workers = 0);
  void choose_destination(const RunState& state, std::uint32_t index, std::size_t bytes);
  void stage_inputs(const RunState& state);
  std::byte* place_output(const RunState& state, std::uint32_t index, std::size_t bytes);
  void deliver_outputs(const RunState& state);
  std::byte* take_staging(std::size_t bytes);

  // In slices.cpp.
  void enqueue_within(const Resources::Bound& bound, const RunOptions& options);
  void enqueue_in_room(std::size_t room, const RunOptions& options);
  int workers_in(std::size_t spare, int threads) const;
  void set_lean(bool is_lean);
  // Whether the bound shapes fit, if need be with lean kernels, which it then keeps.
  bool fits_in(std::size_t room);
  Execution& bind_slice(std::int64_t first, std::int64_t count);
  std::size_t bytes_to_lease() const;

  std::shared_ptr<const LoadedPlan> plan_;
  MemoryPool& host_outputs_;
  const plan::Block& main_;
  BlockRun block_;
  std::shared_ptr<RunStatus> status_;  // Shared with `slice_`.
  std::vector<std::int64_t> symbols_;
  bool resolved_ = false;  // `block_` knows the shapes of the inputs.
  bool has_run_ = false;   // With those shapes.

  std::vector<std::optional<Binding>> inputs_;
  std::vector<Sizes> input_shapes_;
  std::vector<std::byte*> input_addresses_;
  std::vector<Output> outputs_;
  std::byte* next_staging_ = nullptr;

  std::span<std::byte> callers_arena_;
  // A caller's captured graph may be replayed at any time, so its memory is never lent to others.
  std::vector<std::unique_ptr<Allocation>> captured_arenas_;
  std::unique_ptr<Execution> slice_;  // Runs a part of the batch.
};

}  // namespace ingot::runtime
