#include "runtime/execution.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/math.h"
#include "runtime/byte_size.h"

namespace ingot::runtime {
namespace {

std::size_t aligned(std::size_t bytes) {
  return round_up(static_cast<std::int64_t>(bytes), plan::kAlignment);
}

void check_address(const plan::Port& port, const char* role, const Binding& memory, Integers shape) {
  if (bytes_of(port.dtype, shape) != 0 && memory.data == nullptr) {
    fail(Code::bad_argument, "{} '{}' is bound to a null address", role, port.name);
  }
}

}  // namespace

Execution::Execution(std::shared_ptr<const LoadedPlan> plan, MemoryPool& host_outputs)
    : plan_(std::move(plan)),
      host_outputs_(host_outputs),
      main_(plan_->main()),
      block_(*plan_, 0),
      status_(std::make_shared<RunStatus>(plan_->plan(), plan_->device(), plan_->resources().statuses())),
      symbols_(plan_->plan().symbols.size()),
      inputs_(main_.inputs.size()),
      input_shapes_(main_.inputs.size()),
      input_addresses_(main_.inputs.size()),
      outputs_(main_.outputs.size()) {}

void Execution::bind_input(std::size_t index, Binding memory, DType dtype, Integers shape) {
  check_type(main_.inputs[index], "input", dtype);
  Sizes& known = input_shapes_[index];
  check_rank(main_.inputs[index], shape);
  if (!std::equal(known.begin(), known.end(), shape.begin(), shape.end())) {
    bytes_of(dtype, shape);  // Refuses negative and absurd sizes.
    known.assign(shape.begin(), shape.end());
    resolved_ = false;
  }
  inputs_[index] = memory;
}

void Execution::bind_output(std::size_t index, Binding memory, DType dtype, Integers shape) {
  check_type(main_.outputs[index], "output", dtype);
  check_address(main_.outputs[index], "output", memory, shape);
  outputs_[index].bound = memory;
  outputs_[index].bound_shape.assign(shape.begin(), shape.end());
}

void Execution::unbind_output(std::size_t index, bool on_host) {
  outputs_[index].bound.reset();
  outputs_[index].wanted_on_host = on_host;
}

void Execution::unbind_all() {
  for (auto& input : inputs_) input.reset();
  for (std::size_t i = 0; i < outputs_.size(); ++i) unbind_output(i, false);
}

void Execution::bind_like(const Execution& other) {
  inputs_ = other.inputs_;
  input_shapes_ = other.input_shapes_;
  callers_arena_ = other.callers_arena_;
  status_->continue_from(*other.status_);
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    outputs_[i].bound = other.outputs_[i].bound;
    outputs_[i].bound_shape = other.outputs_[i].bound_shape;
    outputs_[i].wanted_on_host = other.outputs_[i].wanted_on_host;
  }
}

void Execution::set_arena(std::byte* memory, std::size_t bytes) {
  if (reinterpret_cast<std::uintptr_t>(memory) % plan::kAlignment != 0) {
    fail(Code::bad_argument, "activation memory must be aligned to {} bytes", plan::kAlignment);
  }
  callers_arena_ = {memory, memory == nullptr ? 0 : bytes};
}

void Execution::resolve_shapes() {
  std::vector<std::string> missing;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const plan::Port& port = main_.inputs[i];
    if (!inputs_[i])
      missing.push_back(fmt::format("'{}' ({}{})", port.name, port.dtype, bracketed(port.shape_text)));
  }
  if (!missing.empty()) fail(Code::bad_argument, "the model also needs the input {}", join(missing, " and "));
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const plan::Port& port = main_.outputs[i];
    if (port.updated_input < 0) continue;
    // Staging memory is apart, whatever the caller's is.
    const std::int64_t in_place = is_shared(i) && !needs_staging(outputs_[i], port.dtype) ? 1 : 0;
    if (std::exchange(symbols_[port.shares_symbol], in_place) != in_place) resolved_ = false;
  }
  if (resolved_) return;
  block_.set_shapes(input_shapes_, symbols_);
  resolved_ = true;
  has_run_ = false;
}

bool Execution::is_shared(std::size_t index) const {
  const std::int32_t input = main_.outputs[index].updated_input;
  const Output& output = outputs_[index];
  return input >= 0 && output.bound && output.bound->data == inputs_[input]->data &&
         output.bound->on_host == inputs_[input]->on_host && output.bound_shape == input_shapes_[input];
}

std::size_t Execution::arena_bytes() {
  resolve_shapes();
  return block_.arena_bytes();
}

Sizes Execution::output_shape(std::size_t index) {
  resolve_shapes();
  const plan::Port& port = main_.outputs[index];
  if (!has_run_ && !is_known_on_entry(main_, port)) {
    fail(Code::bad_argument,
         "the shape of output '{}' depends on the inputs' values; leave it unbound, and ask after a run",
         port.name);
  }
  return shape_of(port, block_.slots());
}

// Kernels write an output while they, and later ones, still read the other tensors.
void Execution::check_overlap(std::size_t index) const {
  const Output& output = outputs_[index];
  const std::size_t bytes = bytes_of(main_.outputs[index].dtype, output.bound_shape);
  const auto begin = reinterpret_cast<std::uintptr_t>(output.bound->data);
  const auto check = [&](const char* role, const plan::Port& port, const Binding& memory, Integers shape) {
    const auto other = reinterpret_cast<std::uintptr_t>(memory.data);
    if (std::max(begin, other) >= std::min(begin + bytes, other + bytes_of(port.dtype, shape))) return;
    fail(Code::bad_argument, "output '{}' overlaps {} '{}'; give it memory of its own",
         main_.outputs[index].name, role, port.name);
  };
  const std::int64_t shared = is_shared(index) ? main_.outputs[index].updated_input : -1;
  for (std::int64_t i = 0; i < std::ssize(inputs_); ++i) {
    if (i != shared) check("input", main_.inputs[i], *inputs_[i], input_shapes_[i]);
  }
  for (std::size_t i = 0; i < index; ++i) {
    if (outputs_[i].bound) check("output", main_.outputs[i], *outputs_[i].bound, outputs_[i].bound_shape);
  }
}

void Execution::check_bound_outputs() const {
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const plan::Port& port = main_.outputs[i];
    const Output& output = outputs_[i];
    if (output.bound) check_overlap(i);
    if (!output.bound || !is_known_on_entry(main_, port)) continue;
    if (has_shape(port, block_.slots(), output.bound_shape)) continue;
    fail(Code::bad_shape, "output '{}' is bound with shape {}, but these inputs give {}", port.name,
         bracketed(output.bound_shape), bracketed(shape_of(port, block_.slots())));
  }
}

bool Execution::needs_staging(const Binding& memory, DType dtype) const {
  const Device& device = plan_->device();
  return (memory.on_host && !device.is_host()) || !is_aligned(device, memory.data, dtype);
}

bool Execution::needs_staging(const Output& output, DType dtype) const {
  return needs_staging(output.bound.value_or(Binding{nullptr, output.wanted_on_host}), dtype);
}

std::size_t Execution::staging_bytes() const {
  std::size_t total = 0;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const DType dtype = main_.inputs[i].dtype;
    if (needs_staging(*inputs_[i], dtype)) total += aligned(bytes_of(dtype, input_shapes_[i]));
  }
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const plan::Port& port = main_.outputs[i];
    const plan::Buffer& buffer = main_.buffers[port.address.buffer];
    if (buffer.stage == 0 && needs_staging(outputs_[i], port.dtype)) {
      total += aligned(buffer_bytes(buffer, block_.slots()));
    }
  }
  return total;
}

std::byte* Execution::take_staging(std::size_t bytes) {
  return std::exchange(next_staging_, next_staging_ + aligned(bytes));
}

std::byte* Execution::arena_for_capture(std::size_t bytes) {
  const bool all_on_device =
      std::none_of(inputs_.begin(), inputs_.end(), [](const auto& input) { return input->on_host; }) &&
      std::all_of(outputs_.begin(), outputs_.end(),
                  [](const Output& output) { return output.bound && !output.bound->on_host; });
  if (main_.stages.size() > 1) {
    fail(Code::unsupported,
         "this model decides sizes or branches from its data, so it cannot be captured in a CUDA graph; "
         "enqueue it outside the capture");
  }
  if (plan_->streams_weights()) {
    fail(Code::unsupported,
         "weights that are streamed cannot be captured in a CUDA graph; raise the memory limit");
  }
  if (!all_on_device) {
    fail(Code::bad_argument,
         "to be captured in a CUDA graph, every input and output must be bound to device memory");
  }
  if (captured_arenas_.empty() || captured_arenas_.back()->bytes() < bytes) {
    captured_arenas_.push_back(plan_->resources().ledger.allocate(bytes, Use::arenas));
  }
  return captured_arenas_.back()->data();
}

void Execution::stage_inputs(const RunState& state) {
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const plan::Port& port = main_.inputs[i];
    const Binding& input = *inputs_[i];
    if (input.data == nullptr) check_address(port, "input", input, input_shapes_[i]);
    input_addresses_[i] = input.data;
    if (!needs_staging(input, port.dtype)) continue;
    const std::size_t bytes = bytes_of(port.dtype, input_shapes_[i]);
    input_addresses_[i] = take_staging(bytes);
    if (!input.on_host) {
      state.copy(input_addresses_[i], input.data, bytes);
    } else if (bytes != 0) {
      plan_->device().upload(input_addresses_[i], input.data, bytes, state.options.stream);
    }
  }
}

void Execution::choose_destination(const RunState& state, std::uint32_t index, std::size_t bytes) {
  const plan::Port& port = main_.outputs[index];
  Output& output = outputs_[index];
  output.owned = {};
  output.bytes = bytes;
  if (output.bound) {
    if (bytes > bytes_of(port.dtype, output.bound_shape)) {
      fail(Code::bad_shape,
           "output '{}' takes {}, more than the {}{} bound to it; bind more, or leave it unbound", port.name,
           format_byte_size(bytes), port.dtype, bracketed(output.bound_shape));
    }
    output.destination = output.bound->data;
  } else {
    struct Held {
      std::shared_ptr<Resources> resources;
      Lease lease;
    };
    const auto held = std::make_shared<Held>(output.wanted_on_host
                                                 ? Held{nullptr, host_outputs_.lease_tensor(bytes, nullptr)}
                                                 : Held{plan_->own_resources(), state.lease_tensor(bytes)});
    output.owned = {output.destination = held->lease.data(), held};
  }
}

std::byte* Execution::place_output(const RunState& state, std::uint32_t index, std::size_t bytes) {
  choose_destination(state, index, bytes);
  const plan::Port& port = main_.outputs[index];
  Output& output = outputs_[index];
  if (!needs_staging(output, port.dtype)) return output.written = output.destination;
  if (main_.buffers[port.address.buffer].stage == 0) return output.written = take_staging(bytes);
  output.late_staging = state.lease_tensor(bytes);
  return output.written = output.late_staging.data();
}

void Execution::deliver_outputs(const RunState& state) {
  for (Output& output : outputs_) {
    if (output.written != output.destination && output.bytes != 0) {
      if (output.on_host()) {
        plan_->device().download(output.destination, output.written, output.bytes, state.options.stream);
      } else {
        state.copy(output.destination, output.written, output.bytes);
      }
    }
    output.late_staging = {};
  }
}

void Execution::enqueue(const RunOptions& options) {
  resolve_shapes();
  check_bound_outputs();
  status_->begin_run(options.stream);
  has_run_ = false;
  if (const Resources::Bound bound = plan_->resources().tightest_bound(); bound.limit != 0) {
    enqueue_within(bound, options);
  } else {
    set_lean(false);
    enqueue_whole(options);
  }
  const bool has_waited = plan_->device().is_host() || options.profile != nullptr ||
                          std::ranges::any_of(outputs_, &Output::on_host);
  if (has_waited) status_->raise_fault();
  has_run_ = true;
}

void Execution::enqueue_whole(const RunOptions& given, int workers) {
  RunOptions options = given;
  const RunState state{*plan_, options, symbols_, *status_};

  std::byte* arena = callers_arena_.data();
  if (arena != nullptr && callers_arena_.size() < block_.arena_bytes()) {
    fail(Code::out_of_memory, "these inputs need {} bytes of activation memory, but {} were supplied",
         block_.arena_bytes(), callers_arena_.size());
  }
  Lease staging;
  if (const std::size_t bytes = staging_bytes(); plan_->device().is_capturing(options.stream)) {
    next_staging_ = arena_for_capture(bytes + (arena == nullptr ? block_.arena_bytes() : 0));
    if (arena == nullptr) arena = take_staging(block_.arena_bytes());
  } else {
    staging = state.lease_arena(bytes + workers * kWorkerMemory, Use::staging);
    next_staging_ = staging.data();
    if (workers > 0) options.worker_memory = take_staging(workers * kWorkerMemory);
  }

  stage_inputs(state);
  block_.run(
      state, input_addresses_,
      [this, &state](std::uint32_t output, std::size_t bytes) { return place_output(state, output, bytes); },
      arena);
  deliver_outputs(state);
}

}  // namespace ingot::runtime
