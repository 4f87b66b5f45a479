#include <algorithm>
#include <optional>
#include <utility>

#include "common.h"
#include "formats.h"
#include "ingot/tensorrt/engine.h"
#include "library_handles.h"
#include "notation/layer_info.h"

namespace ingot::trt {

struct RunContext::Slot {
  const Port* port = nullptr;
  TensorView view;  // With the batch, even where that is implicit.
  bool has_shape = false;
  bool is_stale = true;  // The native context has not seen this address or shape.
  void* address = nullptr;
  OutputAllocator allocator;
  // Of an output whose size only a run tells.
  bool depends_on_data = false;
  std::optional<std::size_t> promised_bytes;
  bool lies_on_input = false;  // Of an output with the address of the input that it aliases.
  // Unless the port is linear. `view` then points at its staging memory.
  std::optional<Reformatter> reformatter;
  void* place = nullptr;  // Where the caller gets an output.

  // Whether a run makes the output in memory of its own, and then copies it.
  bool is_copied() const { return depends_on_data || lies_on_input; }
  TensorView at(void* data) const { return {data, view.dtype, view.shape, view.location}; }
};

RunContext::RunContext(std::shared_ptr<const LoadedEngine> engine)
    : engine_(std::move(engine)),
      native_(engine_->native()),
      handles_(std::make_unique<SharedHandles>()),
      context_(std::make_unique<Context>(native_->create_context())),
      slots_(std::make_unique<Slot[]>(engine_->ports.size())) {
  for (const Port& port : engine_->ports) {
    Slot& state = slot(port);
    state.port = &port;
    state.view = {nullptr, to_native(port.type), port.shape,
                  port.shape_values.empty() ? Location::device : Location::host};
    if (engine_->has_implicit_batch) state.view.shape.insert(state.view.shape.begin(), 1);
    if (port.format != nvinfer1::TensorFormat::kLINEAR) state.reformatter.emplace(port, native_->device());
    state.has_shape = port.is_input && std::ranges::count(port.shape, -1) == 0;
  }
  for (const auto& [name, output] : engine_->debug_tensors) debug_states_[name] = true;
}

RunContext::~RunContext() = default;

RunContext::Slot& RunContext::slot(const Port& port) const { return slots_[&port - engine_->ports.data()]; }

void RunContext::set_input_shape(const Port& input, const Shape& shape) {
  if (!input.is_input) refuse("'{}' is an output, so its shape cannot be set", input.name);
  const auto fits = [](std::int64_t given, std::int64_t declared) {
    return given >= 0 && (declared < 0 || given == declared);
  };
  if (!std::ranges::equal(shape, input.shape, fits))
    refuse("input '{}' is {}, and cannot be {}", input.name, shape_text(input.shape), shape_text(shape));
  Slot& state = slot(input);
  if (engine_->has_implicit_batch || (state.has_shape && state.view.shape == shape)) return;
  engine_->check_shape(input, profile_, shape);
  state.view.shape = shape;
  state.has_shape = state.is_stale = true;
  is_resolved_ = false;
}

bool RunContext::has_input_shapes() const {
  return std::ranges::all_of(engine_->ports,
                             [&](const Port& port) { return !port.is_input || slot(port).has_shape; });
}

std::vector<const Port*> RunContext::unspecified_inputs() {
  std::vector<const Port*> missing;
  for (const Port& port : engine_->ports) {
    const bool lacks_values = !port.shape_values.empty() && slot(port).address == nullptr;
    if (port.is_input && (!slot(port).has_shape || lacks_values)) missing.push_back(&port);
  }
  if (missing.empty()) resolve_shapes();
  return missing;
}

void RunContext::resolve_shapes() {
  const SharedHandles::Scope sharing(*handles_);
  for (const Port& port : engine_->ports) {
    Slot& state = slot(port);
    if (!port.is_input || !state.is_stale) continue;
    if (!state.has_shape) refuse("input '{}' is dynamic, and its shape has not been set", port.name);
    state.view.data = state.address;
    context_->bind(port.native_name, state.view);
    state.is_stale = false;
  }
  if (is_resolved_) return;
  for (const Port& port : engine_->ports) {
    Slot& state = slot(port);
    if (port.is_input) continue;
    state.has_shape = false;
    state.is_stale = true;
    try {
      if (!state.depends_on_data) state.view.shape = context_->output_shape(port.native_name);
    } catch (const Error& error) {
      if (error.code() != Code::bad_argument) throw;
      state.depends_on_data = true;
    }
    state.has_shape = !state.depends_on_data;
  }
  is_resolved_ = true;
}

// A program expects a shape tensor's values to settle the outputs' shapes before a run. Ingot reads them
// while it runs, so this runs once, on zeros.
void RunContext::try_shape_values() {
  check_shape_values();
  std::map<std::string, TensorView> inputs;
  std::vector<std::vector<char>> zeros;
  for (const Port& port : engine_->ports) {
    if (!port.is_input) continue;
    const Slot& state = slot(port);
    const void* data =
        port.shape_values.empty() ? zeros.emplace_back(state.view.bytes()).data() : state.address;
    inputs[port.native_name] = {data, state.view.dtype, state.view.shape};
  }
  const std::map<std::string, Tensor> outputs = native_->create_context().run(inputs);
  for (const Port& port : engine_->ports) {
    if (port.is_input) continue;
    slot(port).view.shape = outputs.at(port.native_name).shape;
    slot(port).has_shape = true;
  }
}

void RunContext::check_shape_values() const {
  for (const Port& port : engine_->ports) {
    const Slot& state = slot(port);
    if (port.shape_values.empty() || state.address == nullptr) continue;
    const auto values_as = [&](const auto* first) { return Shape(first, first + state.view.count()); };
    if (port.type == DataType::kINT32)
      engine_->check_values(port, profile_, values_as(static_cast<std::int32_t*>(state.address)));
    if (port.type == DataType::kINT64)
      engine_->check_values(port, profile_, values_as(static_cast<std::int64_t*>(state.address)));
  }
}

bool& RunContext::debug_state(const Text& tensor) {
  if (!debug_states_.contains(tensor)) refuse("'{}' was not marked as a debug tensor", tensor);
  return debug_states_.at(tensor);
}

void RunContext::report_debug_tensors(void* stream) {
  for (const auto& [name, output] : engine_->debug_tensors) {
    if (!debug_listener || !debug_states_.at(name)) continue;
    const Tensor tensor = context_->take_output(output);
    context_->synchronize(stream);
    debug_listener(name, tensor.data, from_native(tensor.dtype), tensor.shape, stream);
  }
}

Shape RunContext::shape(const Port& port) {
  const Slot& state = slot(port);
  if (engine_->has_implicit_batch) return port.shape;
  if (!port.is_input) {
    if (!unspecified_inputs().empty()) return port.shape;
    const auto is_shape_tensor = [](const Port& input) { return !input.shape_values.empty(); };
    if (!state.has_shape && std::ranges::any_of(engine_->ports, is_shape_tensor)) try_shape_values();
  }
  return state.has_shape ? state.view.shape : port.shape;
}

std::int64_t RunContext::max_output_size(const Port& output) {
  resolve_shapes();
  Slot& state = slot(output);
  if (!state.depends_on_data) return static_cast<std::int64_t>(bytes_in_format(output, state.view));
  std::int64_t count = 1;
  for (const Port& port : engine_->ports) {
    if (port.is_input) count = std::max(count, slot(port).view.count());
  }
  for (const std::int64_t size : output.shape) count *= std::max<std::int64_t>(size, 1);
  if (state.has_shape) count = std::max(count, state.view.count());
  state.promised_bytes = count * size_of(state.view.dtype) * output.vector_size;
  return static_cast<std::int64_t>(*state.promised_bytes);
}

void RunContext::set_address(const Port& port, const void* address) {
  Slot& state = slot(port);
  if (!port.shape_values.empty()) is_resolved_ = false;  // The same address may hold new values.
  if (state.address == address) return;
  state.address = const_cast<void*>(address);
  state.is_stale = true;
}

void* RunContext::address(const Port& port) const { return slot(port).address; }

void RunContext::set_output_allocator(const Port& output, OutputAllocator allocator) {
  if (output.is_input) refuse("'{}' is an input, so it cannot have an allocator", output.name);
  slot(output).allocator = std::move(allocator);
  slot(output).is_stale = true;
}

void RunContext::set_profile(int profile) {
  if (profile < 0 || profile >= engine_->profile_count)
    refuse("there is no profile {}; the engine has {}", profile, engine_->profile_count);
  if (std::exchange(profile_, profile) == profile) return;
  // A shape that the new profile does not take must be set again.
  for (const Port& port : engine_->ports) {
    if (!port.is_input || !slot(port).has_shape) continue;
    try {
      engine_->check_shape(port, profile_, slot(port).view.shape);
    } catch (const Error&) {
      slot(port).has_shape = false;
      slot(port).is_stale = true;
    }
  }
}

void RunContext::set_device_memory(void* memory, std::size_t bytes) {
  constexpr std::uintptr_t kAlignment = 256;
  memory_ = reinterpret_cast<std::uintptr_t>(memory) % kAlignment == 0 ? memory : nullptr;
  memory_bytes_ = bytes;
  context_->set_activation_memory(nullptr, 0);
}

std::size_t RunContext::device_memory_size() {
  resolve_shapes();
  return context_->activation_bytes();
}

void RunContext::set_bindings(void* const* bindings, int batch) {
  if (bindings == nullptr) refuse("the bindings are null");
  if (engine_->has_implicit_batch && batch != batch_) {
    if (batch < 1 || batch > engine_->max_batch_size)
      refuse("the batch is {}, but the engine was built for at most {}", batch, engine_->max_batch_size);
    batch_ = batch;
    is_resolved_ = false;
    for (const Port& port : engine_->ports) {
      slot(port).view.shape.front() = batch;
      slot(port).is_stale = true;
    }
  }
  bindings += bindings_repeat ? profile_ * std::ssize(engine_->ports) : 0;
  for (const Port& port : engine_->ports) {
    void* const address = *bindings++;
    if (address != nullptr || port.shape_values.empty()) set_address(port, address);
  }
}

// The caller's memory for an output whose shape is known by now.
void* RunContext::place_of(Slot& output, void* stream) {
  const std::size_t bytes = bytes_in_format(*output.port, output.view);
  if (!output.allocator.allocate) {
    if (output.address == nullptr && bytes > 0)
      refuse("output '{}' has neither an address nor an allocator", output.port->name);
    if (output.depends_on_data && bytes > output.promised_bytes.value_or(bytes))
      refuse("output '{}' takes {} bytes, more than was foreseen; give it an allocator", output.port->name,
             bytes);
    return output.address;
  }
  void* const memory = output.allocator.allocate(output.address, std::max<std::size_t>(bytes, 1), stream);
  if (memory == nullptr)
    refuse("the allocator of output '{}' gave no memory for {} bytes", output.port->name, bytes);
  Shape shape = output.view.shape;
  if (engine_->has_implicit_batch) shape.erase(shape.begin());
  output.allocator.notify_shape(shape);
  return memory;
}

void RunContext::reformat_inputs(void* stream) {
  for (const Port& port : engine_->ports) {
    Slot& input = slot(port);
    if (!port.is_input || !input.reformatter) continue;
    if (input.address == nullptr && input.view.count() > 0) refuse("input '{}' has no address", port.name);
    void* const staging = input.reformatter->staging_of(input.view.bytes(), stream);
    input.reformatter->unpack(input.at(input.address), staging, stream);
    if (std::exchange(input.view.data, staging) != staging) context_->bind(port.native_name, input.view);
  }
}

// A run reads its inputs while it writes its outputs.
void RunContext::unbind_outputs_on_inputs() {
  for (const Port& port : engine_->ports) {
    Slot& output = slot(port);
    const auto is_there = [&](const Port& input) {
      return input.is_input && slot(input).address == output.address;
    };
    const bool lies_on_input = !port.is_input && output.address != nullptr &&
                               std::ranges::any_of(engine_->ports, is_there) &&
                               engine_->aliased_input(port.name) != nullptr;
    if (std::exchange(output.lies_on_input, lies_on_input) == lies_on_input) continue;
    context_->unbind_all();
    for (const Port& each : engine_->ports) slot(each).is_stale = true;
  }
}

void RunContext::write_inputs(void* stream) {
  for (const auto& [name, output] : engine_->written_inputs) {
    Slot& input = slot(engine_->port(name));
    const Tensor last = context_->take_output(output);
    if (input.reformatter) {
      input.reformatter->pack(last.data, input.at(input.address), stream);
    } else {
      copy_tensor(last, input.view, native_->device(), stream);
    }
  }
}

void RunContext::enqueue(void* stream, void* inputs_consumed_event) {
  const SharedHandles::Scope sharing(*handles_);
  unbind_outputs_on_inputs();
  resolve_shapes();
  check_shape_values();
  reformat_inputs(stream);
  for (const Port& port : engine_->ports) {
    Slot& output = slot(port);
    if (port.is_input || output.is_copied()) continue;
    if (!output.is_stale && !output.allocator.allocate) continue;
    output.place = place_of(output, stream);
    output.view.data =
        output.reformatter ? output.reformatter->staging_of(output.view.bytes(), stream) : output.place;
    context_->bind_output(port.native_name, output.view);
    output.is_stale = false;
  }
  if (memory_ != nullptr) {
    const bool fits = context_->activation_bytes() <= memory_bytes_;
    context_->set_activation_memory(fits ? memory_ : nullptr, memory_bytes_);
  }

  if (profiler) {
    for (const StepInfo& step : context_->profile(stream))
      profiler(notation::layer_name(step), static_cast<float>(step.seconds * 1e3));
  } else {
    context_->enqueue(stream);
  }

  for (const Port& port : engine_->ports) {
    Slot& output = slot(port);
    if (!port.is_input && !output.is_copied() && output.reformatter)
      output.reformatter->pack(output.view.data, output.at(output.place), stream);
    if (!output.is_copied()) continue;
    const Tensor made = context_->take_output(port.native_name);
    output.view.shape = made.shape;
    output.has_shape = true;
    output.view.data = place_of(output, stream);
    if (output.reformatter) {
      output.reformatter->pack(made.data, output.view, stream);
    } else {
      copy_tensor(made, output.view, native_->device(), stream);
    }
  }
  write_inputs(stream);
  report_debug_tensors(stream);
  if (inputs_consumed_event != nullptr && native_->device() != "cpu")
    record_event(inputs_consumed_event, stream);
}

void RunContext::execute() {
  enqueue(nullptr);
  context_->synchronize();
}

}  // namespace ingot::trt
