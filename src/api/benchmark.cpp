#include "ingot/benchmark.h"

#include <algorithm>

#include "api/engine_state.h"
#include "runtime/stopwatch.h"

namespace ingot {

namespace {

constexpr std::size_t kSmallInputBytes = 512;

Tensor copy_on_host(const TensorView& input) {
  Tensor copy = Tensor::allocate(input.dtype, input.shape);
  std::copy_n(input.as<std::byte>(), input.bytes(), copy.as<std::byte>());
  return copy;
}

}  // namespace

struct Benchmark::State {
  State(const Engine& engine, int threads)
      : context(engine.create_context(threads)),
        resources(runtime::Resources::of(*engine.state()->device)),
        stream(resources) {}

  Context context;
  runtime::Resources& resources;
  runtime::BorrowedStream stream;
  std::vector<std::shared_ptr<const void>> memory;
  std::unique_ptr<Event> start;
  std::unique_ptr<Event> end;
};

Benchmark::Benchmark(const Engine& engine, const std::map<std::string, TensorView>& inputs, int threads)
    : state_(std::make_unique<State>(engine, threads)) {
  Context& context = state_->context;
  Device& device = state_->resources.device;
  Stream stream = state_->stream.get();
  for (const auto& [name, input] : inputs) {
    const auto copy =
        std::make_shared<runtime::Lease>(state_->resources.pool.lease_tensor(input.bytes(), stream));
    if (input.bytes() != 0) device.upload(copy->data(), input.as<std::byte>(), input.bytes(), stream);
    // A variant may be chosen by the values of its inputs, which it then needs on the host.
    const bool stays_on_host = engine.state()->variants && input.bytes() <= kSmallInputBytes;
    const Tensor kept =
        stays_on_host ? copy_on_host(input) : Tensor({copy->data(), input.dtype, input.shape}, copy);
    context.bind(name, kept);
    state_->memory.push_back(kept.owner);
  }
  context.enqueue(stream);
  device.synchronize(stream);

  // Sizes that come from the data may differ from run to run, so such outputs stay unbound.
  if (engine.state()->plan && engine.state()->plan->blocks.front().stages.size() == 1) {
    for (const TensorInfo& info : engine.outputs()) {
      if (inputs.contains(info.name)) continue;
      const Tensor output = context.take_output(info.name);
      context.bind(info.name, output);
      state_->memory.push_back(output.owner);
    }
  }
  if (!device.is_host()) {
    state_->start = device.create_event(true);
    state_->end = device.create_event(true);
  }
}

Benchmark::Benchmark(Benchmark&&) noexcept = default;
Benchmark& Benchmark::operator=(Benchmark&&) noexcept = default;
Benchmark::~Benchmark() = default;

double Benchmark::time() {
  Stream stream = state_->stream.get();
  if (!state_->start) {
    const runtime::Stopwatch watch;
    state_->context.enqueue(stream);
    return watch.seconds();
  }
  state_->start->record(stream);
  state_->context.enqueue(stream);
  state_->end->record(stream);
  state_->end->wait();
  return state_->end->seconds_since(*state_->start);
}

std::vector<StepInfo> Benchmark::profile(int runs) {
  std::vector<StepInfo> steps = state_->context.profile(state_->stream.get());
  std::vector<std::vector<double>> seconds(steps.size());
  for (int run = 0; run < runs; ++run) {
    const std::vector<StepInfo> again = state_->context.profile(state_->stream.get());
    if (again.size() != steps.size()) continue;  // A loop took another course.
    for (std::size_t i = 0; i < steps.size(); ++i) seconds[i].push_back(again[i].seconds);
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    std::sort(seconds[i].begin(), seconds[i].end());
    if (!seconds[i].empty()) steps[i].seconds = seconds[i][seconds[i].size() / 2];
  }
  return steps;
}

}  // namespace ingot
