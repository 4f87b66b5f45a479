// How an Execution keeps within a memory limit.
#include <algorithm>

#include "base/parallel.h"
#include "runtime/budget.h"
#include "runtime/execution.h"

namespace ingot::runtime {

void Execution::enqueue_within(const Resources::Bound& bound, const RunOptions& options) {
  const std::scoped_lock turn(bound.owner->turn);
  const std::int32_t symbol = plan_->plan().row_symbol;
  const std::int64_t rows = symbol < 0 ? 1 : symbols_[symbol];
  if (rows <= 1) {
    if (!fits_in(bound.room())) plan_->refuse_run(bytes_to_lease(), bound);
    return enqueue_in_room(bound.room(), options);
  }

  // Outputs that Ingot allocates on the device, for this run or for earlier ones, take from the room.
  const RunState state{*plan_, options, symbols_, *status_};
  for (std::uint32_t i = 0; i < outputs_.size(); ++i) {
    choose_destination(state, i, bytes_of(main_.outputs[i].dtype, output_shape(i)));
  }
  const std::size_t room = bound.room() - std::min(bound.room(), bound.owner->pool.lent_tensor_bytes());
  // Smaller slices cost less time than fewer threads would.
  const std::size_t for_rows = room - workers_in(room / 4, options.threads) * kWorkerMemory;
  if (fits_in(for_rows)) return enqueue_in_room(room, options);

  if (!slice_) {
    slice_ = std::make_unique<Execution>(plan_, host_outputs_);
    slice_->status_ = status_;
  }
  const auto need = [&](std::int64_t count) { return bind_slice(0, count).bytes_to_lease(); };
  if (!bind_slice(0, 1).fits_in(room) && need(1) > bound.room()) plan_->refuse_run(need(1), bound);
  const std::int64_t fitting = std::max<std::int64_t>(
      1, most_that_fit(rows - 1, [&](std::int64_t count) { return need(count) <= for_rows; }));
  for (std::int64_t first = 0; first < rows; first += fitting) {
    bind_slice(first, std::min(fitting, rows - first)).enqueue_in_room(room, options);
  }
}

void Execution::enqueue_in_room(std::size_t room, const RunOptions& options) {
  Resources& resources = plan_->resources();
  const MemoryUsage held = resources.ledger.usage();
  RunOptions bounded = options;
  int workers = 0;
  if (plan_->device().is_host()) {
    std::size_t need = std::max(bytes_to_lease(), staging_bytes() + held.arenas);
    // What later stages will take is not known yet, so most of the room is left to them.
    if (main_.stages.size() > 1) need = std::max(need, room - room / 8);
    workers = workers_in(room - std::min(room, need), options.threads);
    // Even without room for it, one worker fits in the headroom.
    if (options.threads != 1) bounded.threads = 1 + std::max(workers, 1);
  }

  // Staging memory that is larger than need be must not crowd out the arena.
  if (held.staging > staging_bytes() + workers * kWorkerMemory && held.staging + block_.arena_bytes() > room)
    resources.pool.trim();
  enqueue_whole(bounded, workers);
}

// How many threads can join the caller's, if each takes its working space from `spare`.
int Execution::workers_in(std::size_t spare, int threads) const {
  if (!plan_->device().is_host()) return 0;
  const int cores = available_cores();
  const int wanted = (threads > 0 ? std::min(threads, cores) : cores) - 1;
  return static_cast<int>(std::min<std::size_t>(wanted, spare / kWorkerMemory));
}

void Execution::set_lean(bool is_lean) {
  const std::int32_t symbol = plan_->plan().lean_symbol;
  if (symbol < 0 || (symbols_[symbol] != 0) == is_lean) return;
  symbols_[symbol] = is_lean ? 1 : 0;
  resolved_ = false;
  resolve_shapes();
}

bool Execution::fits_in(std::size_t room) {
  set_lean(false);
  if (bytes_to_lease() > room) set_lean(true);
  return bytes_to_lease() <= room;
}

Execution& Execution::bind_slice(std::int64_t first, std::int64_t count) {
  const std::int32_t symbol = plan_->plan().row_symbol;
  const auto cut = [&](const plan::Port& port, Binding& memory, Sizes& shape) {
    if (shape.empty()) return;
    const ShapeInstruction& leading = main_.shape_program[port.shape.front()];
    if (leading.op != ShapeOp::symbol || leading.a != symbol) return;
    memory.data += first * bytes_of(port.dtype, std::span(shape).subspan(1));
    shape.front() = count;
  };
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    Binding memory = *inputs_[i];
    Sizes shape = input_shapes_[i];
    cut(main_.inputs[i], memory, shape);
    slice_->bind_input(i, memory, main_.inputs[i].dtype, shape);
  }
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    Binding memory = {outputs_[i].destination, outputs_[i].on_host()};
    Sizes shape = output_shape(i);
    cut(main_.outputs[i], memory, shape);
    slice_->bind_output(i, memory, main_.outputs[i].dtype, shape);
  }
  slice_->resolve_shapes();
  return *slice_;
}

std::size_t Execution::bytes_to_lease() const {
  return staging_bytes() + (callers_arena_.data() == nullptr ? block_.arena_bytes() : 0);
}

}  // namespace ingot::runtime
