#include "ingot/context.h"

#include "api/detour.h"
#include "api/plan_runner.h"
#include "api/state_runner.h"
#include "base/error.h"

namespace ingot {
namespace {

template <class Call>
auto guarding_host_memory(const Call& call) try {
  return call();
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

std::unique_ptr<api::Runner> stateless_runner(const Engine& engine, int threads) {
  if (threads < 0) fail(Code::bad_argument, "a context cannot have {} threads; 0 stands for all", threads);
  const auto now = api::state_of(engine);
  if (now->variants) return api::make_dispatcher(engine, threads);
  if (!now->loaded) {
    fail(Code::no_device,
         "this engine was built for {}, which is not here; save it, or load it with the device auto",
         now->plan ? now->plan->target : "a GPU");
  }
  auto planned = api::make_plan_runner(api::EngineHandle::of(engine).live, threads);
  return now->detours ? api::with_detour(std::move(planned), engine, threads) : std::move(planned);
}

api::StateRunner& with_state(api::Runner& runner) {
  auto* stateful = dynamic_cast<api::StateRunner*>(&runner);
  if (stateful == nullptr)
    fail(Code::bad_argument, "this engine was built without state; name its states in the build");
  return *stateful;
}

}  // namespace

std::unique_ptr<api::Runner> api::make_runner(const Engine& engine, int threads) {
  std::unique_ptr<Runner> runner = stateless_runner(engine, threads);
  if (EngineHandle::of(engine).states.empty()) return runner;
  return std::make_unique<StateRunner>(engine, threads, std::move(runner));
}

void set_seed(std::optional<std::uint64_t> seed) { runtime::set_process_seed(seed); }

Context Engine::create_context(int threads) const {
  return Context(guarding_host_memory([&] { return api::make_runner(*this, threads); }));
}

Context::Context(std::unique_ptr<api::Runner> runner) : runner_(std::move(runner)) {}
Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

std::map<std::string, Tensor> Context::run(const std::map<std::string, TensorView>& inputs,
                                           const std::map<std::string, TensorView>& into) {
  return guarding_host_memory([&] { return runner_->run(inputs, into, {}); });
}

void Context::bind(std::string_view name, const TensorView& tensor) {
  guarding_host_memory([&] { runner_->bind(name, tensor); });
}

void Context::bind_output(std::string_view name, const TensorView& tensor) {
  guarding_host_memory([&] { runner_->bind_output(name, tensor); });
}

void Context::unbind_all() { runner_->unbind_all(); }

Shape Context::output_shape(std::string_view name) {
  return guarding_host_memory([&] { return runner_->output_shape(name); });
}

void Context::enqueue(Stream stream) {
  guarding_host_memory([&] { runner_->enqueue(stream); });
}

void Context::keep_alive(std::shared_ptr<const void> owner, std::size_t bytes, Stream stream) {
  guarding_host_memory([&] { runner_->in_flight.keep(std::move(owner), bytes, stream); });
}

Tensor Context::take_output(std::string_view name) {
  return guarding_host_memory([&] { return runner_->take_output(name); });
}

void Context::share_between_streams(const Tensor& output) {
  guarding_host_memory([&] { runtime::Resources::of(runner_->device).share_between_streams(output.data); });
}

void Context::synchronize(Stream stream) {
  runner_->synchronize(stream);
  runner_->in_flight.release_finished();
}

void Context::reset_state() { with_state(*runner_).reset(); }

std::map<std::string, Tensor> Context::get_state(const std::vector<std::string>& names) {
  return guarding_host_memory([&] { return with_state(*runner_).get(names); });
}

void Context::set_state(const std::map<std::string, TensorView>& values) {
  guarding_host_memory([&] { with_state(*runner_).set(values); });
}

void Context::truncate_state(std::int64_t length) {
  guarding_host_memory([&] { with_state(*runner_).truncate(length); });
}

void Context::select_state_rows(const std::vector<std::int64_t>& rows) {
  guarding_host_memory([&] { with_state(*runner_).select_rows(rows); });
}

Context Context::fork() {
  return Context(guarding_host_memory([&] { return with_state(*runner_).fork(); }));
}

std::vector<StepInfo> Context::profile(Stream stream) {
  return guarding_host_memory([&] { return runner_->profile(stream); });
}

std::size_t Context::activation_bytes() {
  return guarding_host_memory([&] { return runner_->activation_bytes(); });
}

void Context::set_activation_memory(void* memory, std::size_t bytes) {
  runner_->set_activation_memory(memory, bytes);
}

void Context::set_seed(std::uint64_t seed) { runner_->set_seed(seed); }

void Context::cancel() { runner_->cancel(); }

}  // namespace ingot
