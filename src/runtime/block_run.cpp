#include "runtime/block_run.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/loop.h"
#include "runtime/overflow.h"

namespace ingot::runtime {

Lease RunState::lease_arena(std::size_t bytes, Use use) const {
  if (bytes == 0) return {};
  Lease lease = plan.resources().pool.lease_arena(bytes, use, options.stream);
  if (options.on_fresh_memory) options.on_fresh_memory(lease.data(), bytes);
  return lease;
}

Lease RunState::lease_tensor(std::size_t bytes) const {
  Lease lease = plan.resources().pool.lease_tensor(bytes, options.stream);
  if (options.on_fresh_memory) options.on_fresh_memory(lease.data(), lease.capacity());
  return lease;
}

void RunState::copy(std::byte* to, const std::byte* from, std::size_t bytes) const {
  if (bytes != 0) plan.device().copy(to, from, bytes, options.stream);
}

BlockRun::BlockRun(const LoadedPlan& plan, std::uint32_t block)
    : plan_(plan), index_(block), block_(plan.plan().blocks[block]), buffers_(block_.buffers.size()) {
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    const plan::Buffer& buffer = block_.buffers[i];
    if (buffer.kind == plan::Buffer::Kind::weight) buffers_[i] = plan.weight(buffer.index);
  }
}

void BlockRun::set_shapes(std::span<const Sizes> input_shapes, std::vector<std::int64_t>& symbols) {
  enter_block(block_, input_shapes, symbols, slots_);
  wraps_on_entry_ = wraps(block_, 0, slots_);
  if (wraps_on_entry_) refuse_wrapped_sizes(block_, 0, slots_);
  first_placement_ = plan_.placement(index_, 0, slots_);
}

void BlockRun::run(const RunState& state, std::span<std::byte* const> inputs, const OutputSource& outputs,
                   std::byte* arena) {
  for (std::size_t i = 0; i < inputs.size(); ++i) buffers_[block_.inputs[i].address.buffer] = inputs[i];
  if (block_.stages.size() > 1) held_.resize(buffers_.size());
  bool has_wrapped = wraps_on_entry_;
  try {
    for (std::uint32_t stage = 0; stage < block_.stages.size(); ++stage) {
      if (stage > 0) {
        enter_stage(block_, stage, state.symbols, slots_);
        has_wrapped = has_wrapped || wraps(block_, stage, slots_);
        if (has_wrapped) refuse_wrapped_sizes(block_, stage, slots_);
      }
      const Lease lease = place_buffers(state, stage, outputs, stage == 0 ? arena : nullptr);
      launch(state, stage);
      do_control(state, block_.stages[stage].control);
      // Where the host has waited anyway: what it would decide next may rest on a value that was refused.
      if (stage + 1 < block_.stages.size()) state.status.raise_fault();
      for (const std::uint32_t buffer : plan_.buffers(index_, stage).expired) held_[buffer] = {};
    }
  } catch (...) {
    held_.clear();
    throw;
  }
  held_.clear();
}

Lease BlockRun::place_buffers(const RunState& state, std::uint32_t stage, const OutputSource& outputs,
                              std::byte* arena) {
  const StageBuffers& fresh = plan_.buffers(index_, stage);
  const auto placement = stage == 0 ? first_placement_ : plan_.placement(index_, stage, slots_);
  Lease lease;
  if (arena == nullptr) {
    lease = state.lease_arena(placement->bytes, Use::arenas);
    arena = lease.data();
  }
  for (std::size_t i = 0; i < fresh.local.size(); ++i) {
    buffers_[fresh.local[i]] = arena + placement->offsets[i];
  }
  for (const std::uint32_t buffer : fresh.lasting) {
    held_[buffer] = state.lease_tensor(buffer_bytes(block_.buffers[buffer], slots_));
    buffers_[buffer] = held_[buffer].data();
  }
  for (const std::uint32_t buffer : fresh.status)
    buffers_[buffer] = state.status.address() + block_.buffers[buffer].index;
  for (const std::uint32_t buffer : fresh.outputs) {
    const plan::Buffer& output = block_.buffers[buffer];
    buffers_[buffer] = outputs(output.index, buffer_bytes(output, slots_));
  }
  return lease;
}

void BlockRun::launch(const RunState& state, std::uint32_t stage) {
  const std::vector<plan::Step>& steps = block_.stages[stage].steps;
  if (steps.empty()) return;
  const Frame frame{slots_,
                    buffers_,
                    state.options.stream,
                    state.options.threads,
                    state.options.operators,
                    state.options.worker_memory};
  std::vector<double> seconds(state.options.profile == nullptr ? 0 : steps.size());
  plan_.launch(index_, stage, frame, seconds);
  for (std::size_t i = 0; i < seconds.size(); ++i) {
    const plan::Step& step = steps[i];
    if (const plan::Launch* chosen = frame.choose(step)) {
      state.options.profile->push_back(
          {&step, chosen, seconds[i], slots_[step.flops], slots_[step.bytes_moved]});
    }
  }
}

void BlockRun::do_control(const RunState& state, const plan::Control& control) {
  if (const auto* read = std::get_if<plan::ReadBack>(&control)) {
    std::vector<std::int64_t> values(read->symbols.size());
    if (values.empty()) return;
    plan_.device().download(reinterpret_cast<std::byte*>(values.data()), address(read->values),
                            values.size() * sizeof(std::int64_t), state.options.stream);
    for (std::size_t i = 0; i < values.size(); ++i) state.symbols[read->symbols[i]] = values[i];
  } else if (const auto* branch = std::get_if<plan::Branch>(&control)) {
    BlockRun taken(plan_, slots_[branch->condition] != 0 ? branch->then_block : branch->else_block);
    adopt(state, branch->results, taken.call(state, gather(state, branch->arguments)));
  } else if (const auto* repeat = std::get_if<plan::Repeat>(&control)) {
    adopt(state, repeat->results,
          run_loop(state, *repeat, slots_[repeat->limit], gather(state, repeat->arguments)));
  }
}

std::vector<DeviceTensor> BlockRun::gather(const RunState& state, std::span<const plan::Port> ports) const {
  std::vector<DeviceTensor> tensors;
  for (const plan::Port& port : ports) {
    DeviceTensor& tensor = tensors.emplace_back(DeviceTensor{address(port.address), shape_of(port, slots_)});
    if (is_aligned(plan_.device(), tensor.data, port.dtype)) continue;
    const std::size_t bytes = bytes_of(port.dtype, tensor.shape);
    tensor.memory = state.lease_tensor(bytes);
    state.copy(tensor.memory.data(), tensor.data, bytes);
    tensor.data = tensor.memory.data();
  }
  return tensors;
}

void BlockRun::adopt(const RunState& state, std::span<const plan::Port> ports,
                     std::vector<DeviceTensor> results) {
  for (std::size_t i = 0; i < ports.size(); ++i) {
    bind_symbols(ports[i], results[i].shape, state.symbols);
    buffers_[ports[i].address.buffer] = results[i].data;
    held_[ports[i].address.buffer] = std::move(results[i].memory);
  }
}

std::vector<DeviceTensor> BlockRun::call(const RunState& state, std::span<const DeviceTensor> arguments) {
  std::vector<Sizes> shapes;
  std::vector<std::byte*> inputs;
  for (const DeviceTensor& argument : arguments) {
    shapes.push_back(argument.shape);
    inputs.push_back(argument.data);
  }
  set_shapes(shapes, state.symbols);

  std::vector<DeviceTensor> results(block_.outputs.size());
  run(state, inputs, [&](std::uint32_t output, std::size_t bytes) {
    results[output].memory = state.lease_tensor(bytes);
    return results[output].data = results[output].memory.data();
  });
  for (std::size_t i = 0; i < results.size(); ++i) results[i].shape = shape_of(block_.outputs[i], slots_);
  return results;
}

std::byte* BlockRun::address(const plan::Address& address) const {
  return buffers_[address.buffer] + slots_[address.byte_offset];
}

bool is_aligned(const Device& device, const void* address, DType dtype) {
  return reinterpret_cast<std::uintptr_t>(address) % (device.is_host() ? size_of(dtype) : 16) == 0;
}

}  // namespace ingot::runtime
