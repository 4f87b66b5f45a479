#include "ingot/context.h"

#include <atomic>

#include "api/describe.h"
#include "api/devices.h"
#include "api/engine_state.h"
#include "base/error.h"
#include "runtime/custom_steps.h"
#include "runtime/execution.h"

namespace ingot {

struct Context::State {
  State(std::shared_ptr<const api::Latest<runtime::LoadedPlan>> source, int threads)
      : latest(std::move(source)),
        execution(std::make_unique<runtime::Execution>(latest->get(), api::host_outputs())),
        threads(threads) {}

  const runtime::LoadedPlan& plan() const { return execution->plan(); }
  const plan::Block& main() const { return plan().main(); }

  // Moves to the plan of a refit, if there has been one.
  void catch_up(std::optional<Stream> stream) {
    if (latest->is(&plan())) return;
    auto next = std::make_unique<runtime::Execution>(latest->get(), api::host_outputs());
    next->bind_like(*execution);
    // Freeing a plan waits for the device, which would break a capture.
    if (execution->was_captured() || (stream && plan().device().is_capturing(*stream)))
      retired.emplace_back(std::move(execution), std::move(operators));
    operators = {};
    execution = std::move(next);
  }

  void enqueue(Stream stream, std::vector<runtime::StepTime>* profile = nullptr) {
    cancelled = false;
    execution->enqueue({.stream = stream,
                        .threads = threads,
                        .profile = profile,
                        .cancelled = &cancelled,
                        .operators = &operators});
  }

  Tensor take_output(std::size_t index, Location location) {
    runtime::OwnedOutput output = execution->take_output(index);
    const plan::Port& port = main().outputs[index];
    if (!output.owner) {
      fail(Code::bad_argument,
           "there is no output '{}' to take: it is bound, was taken, or no run has made it", port.name);
    }
    return {{output.data, port.dtype, execution->output_shape(index), location}, std::move(output.owner)};
  }

  std::shared_ptr<const api::Latest<runtime::LoadedPlan>> latest;
  std::unique_ptr<runtime::Execution> execution;
  runtime::OperatorInstances operators;
  // The caller's captured graphs use their memory.
  std::vector<std::pair<std::unique_ptr<runtime::Execution>, runtime::OperatorInstances>> retired;
  int threads;
  std::atomic<bool> cancelled = false;
};

namespace {

runtime::Binding binding_of(const TensorView& tensor, Location unspecified) {
  const Location location = tensor.location == Location::unspecified ? unspecified : tensor.location;
  return {static_cast<std::byte*>(tensor.data), location == Location::host};
}

}  // namespace

Context Engine::create_context(int threads) const try {
  const auto now = api::state_of(*this);
  if (now->variants) return Context(std::make_unique<api::Dispatcher>(*this, threads));
  if (!now->loaded) {
    fail(Code::no_device,
         "this engine was built for {}, which is not here; save it, or load it with the device auto",
         now->plan ? now->plan->target : "a GPU");
  }
  if (threads < 0) fail(Code::bad_argument, "a context cannot have {} threads; 0 stands for all", threads);
  return Context(std::make_unique<Context::State>(handle_->loaded, threads));
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

Context::Context(std::unique_ptr<State> state) : state_(std::move(state)) {}
Context::Context(std::unique_ptr<api::Dispatcher> dispatcher) : dispatcher_(std::move(dispatcher)) {}
Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

std::map<std::string, Tensor> Context::run(const std::map<std::string, TensorView>& inputs,
                                           const std::map<std::string, TensorView>& into) try {
  if (dispatcher_) return dispatcher_->run(inputs, into);
  state_->catch_up(std::nullopt);
  const plan::Block& main = state_->main();
  runtime::Execution& execution = *state_->execution;
  // The views may dangle once this call returns, however it ends.
  const std::unique_ptr<runtime::Execution, void (*)(runtime::Execution*)> unbind(
      &execution, [](runtime::Execution* bound) { bound->unbind_all(); });
  execution.unbind_all();
  for (const auto& [name, tensor] : inputs) {
    execution.bind_input(api::port_index(main.inputs, name, "input"), binding_of(tensor, Location::host),
                         tensor.dtype, tensor.shape);
  }
  for (std::size_t i = 0; i < main.outputs.size(); ++i) execution.unbind_output(i, true);
  for (const auto& [name, tensor] : into) {
    execution.bind_output(api::port_index(main.outputs, name, "output"), binding_of(tensor, Location::host),
                          tensor.dtype, tensor.shape);
  }

  const runtime::BorrowedStream stream(state_->plan().resources());
  state_->enqueue(stream.get());
  state_->plan().device().synchronize(stream.get());
  execution.status().end_runs();

  std::map<std::string, Tensor> outputs;
  for (std::size_t i = 0; i < main.outputs.size(); ++i) {
    const std::string& name = main.outputs[i].name;
    if (const auto given = into.find(name); given != into.end()) {
      outputs[name] = {given->second, nullptr};
      outputs[name].shape = execution.output_shape(i);
    } else {
      outputs[name] = state_->take_output(i, Location::host);
    }
  }
  return outputs;
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

void Context::bind(std::string_view name, const TensorView& tensor) try {
  if (dispatcher_) return dispatcher_->bind(name, tensor);
  const plan::Block& main = state_->main();
  if (api::find_port(main.inputs, name) < 0 && api::find_port(main.outputs, name) >= 0)
    return bind_output(name, tensor);
  state_->execution->bind_input(api::port_index(main.inputs, name, "input"),
                                binding_of(tensor, Location::device), tensor.dtype, tensor.shape);
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

void Context::bind_output(std::string_view name, const TensorView& tensor) try {
  if (dispatcher_) return dispatcher_->bind_output(name, tensor);
  state_->execution->bind_output(api::port_index(state_->main().outputs, name, "output"),
                                 binding_of(tensor, Location::device), tensor.dtype, tensor.shape);
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

void Context::unbind_all() {
  if (dispatcher_) return dispatcher_->unbind_all();
  state_->execution->unbind_all();
}

Shape Context::output_shape(std::string_view name) try {
  if (dispatcher_) return dispatcher_->bound().output_shape(name);
  return state_->execution->output_shape(api::port_index(state_->main().outputs, name, "output"));
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

void Context::enqueue(Stream stream) try {
  if (dispatcher_) return dispatcher_->bound().enqueue(stream);
  state_->catch_up(stream);
  state_->enqueue(stream);
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

Tensor Context::take_output(std::string_view name) try {
  if (dispatcher_) return dispatcher_->last().take_output(name);
  const Location location = state_->plan().device().is_host() ? Location::host : Location::device;
  return state_->take_output(api::port_index(state_->main().outputs, name, "output"), location);
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

void Context::synchronize(Stream stream) {
  if (dispatcher_) return dispatcher_->last().synchronize(stream);
  state_->plan().device().synchronize(stream);
  state_->execution->status().raise_fault();
}

void Context::set_seed(std::uint64_t seed) {
  if (dispatcher_) return dispatcher_->set_seed(seed);
  state_->execution->status().set_seed(seed);
}

void set_seed(std::optional<std::uint64_t> seed) { runtime::set_process_seed(seed); }

std::vector<StepInfo> Context::profile(Stream stream) try {
  if (dispatcher_) return dispatcher_->bound().profile(stream);
  std::vector<runtime::StepTime> times;
  state_->catch_up(stream);
  state_->enqueue(stream, &times);
  std::vector<StepInfo> steps;
  steps.reserve(times.size());
  for (const runtime::StepTime& time : times)
    steps.push_back(api::describe_step(time, state_->plan().device()));
  return steps;
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

std::size_t Context::activation_bytes() try {
  if (dispatcher_) return dispatcher_->bound().activation_bytes();
  return state_->execution->arena_bytes();
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

void Context::set_activation_memory(void* memory, std::size_t bytes) {
  if (dispatcher_) return dispatcher_->set_activation_memory(memory, bytes);
  state_->execution->set_arena(static_cast<std::byte*>(memory), bytes);
}

void Context::cancel() {
  if (dispatcher_) return dispatcher_->cancel();
  state_->cancelled = true;
}

}  // namespace ingot
