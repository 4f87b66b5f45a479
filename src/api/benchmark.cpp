#include "ingot/benchmark.h"

#include <algorithm>

#include "api/engine_state.h"
#include "api/state_runner.h"
#include "base/error.h"
#include "runtime/stopwatch.h"

namespace ingot {

namespace {

constexpr std::size_t kSmallInputBytes = 512;

Tensor copy_on_host(const TensorView& input) {
  Tensor copy = Tensor::allocate(input.dtype, input.shape);
  copy.location = Location::host;
  std::copy_n(input.as<std::byte>(), input.bytes(), copy.as<std::byte>());
  return copy;
}

}  // namespace

struct Benchmark::State {
  State(const Engine& engine, int threads)
      : context(engine.create_context(threads)),
        resources(runtime::Resources::of(*api::state_of(engine)->device)),
        stream(resources) {}

  Context context;
  runtime::Resources& resources;
  runtime::BorrowedStream stream;
  std::map<std::string, Tensor> inputs;
  std::map<std::string, Tensor> outputs;  // Without an owner where a run makes them.
  std::vector<std::byte> downloaded;
  std::unique_ptr<Event> start;
  std::unique_ptr<Event> end;
};

Benchmark::Benchmark(const Engine& engine, const std::map<std::string, TensorView>& inputs, int threads) try
    : state_(std::make_unique<State>(api::without_state(engine), threads)) {
  Context& context = state_->context;
  Device& device = state_->resources.device;
  Stream stream = state_->stream.get();
  for (const auto& [name, input] : api::as_inputs_of_plan(engine, api::with_first_state(engine, inputs))) {
    const auto copy =
        std::make_shared<runtime::Lease>(state_->resources.pool.lease_tensor(input.bytes(), stream));
    if (input.bytes() != 0) device.upload(copy->data(), input.as<std::byte>(), input.bytes(), stream);
    // A variant may be chosen by the values of its inputs, which it then needs on the host.
    const bool stays_on_host = api::state_of(engine)->variants && input.bytes() <= kSmallInputBytes;
    const Tensor kept =
        stays_on_host ? copy_on_host(input) : Tensor({copy->data(), input.dtype, input.shape}, copy);
    context.bind(name, kept);
    state_->inputs[name] = kept;
  }
  // As in a context with state, a cache is not copied. Each run writes the same position again.
  for (const api::StateLayout& layout : api::EngineHandle::of(engine).states) {
    if (layout.cache) context.bind_output(layout.output, state_->inputs.at(layout.input.name));
  }
  context.enqueue(stream);
  device.synchronize(stream);

  // Sizes that come from the data may differ from run to run, so such outputs stay unbound.
  if (api::state_of(engine)->plan && api::state_of(engine)->plan->blocks.front().stages.size() == 1) {
    for (const TensorInfo& info : engine.outputs()) {
      const Tensor output = context.take_output(info.name);
      context.bind_output(info.name, output);
      state_->outputs[info.name] = output;
    }
  }
  for (const TensorInfo& info : engine.outputs()) {
    if (!info.is_sequence && !info.is_optional) state_->outputs.try_emplace(info.name);
  }
  if (!device.is_host()) {
    state_->start = device.create_event(true);
    state_->end = device.create_event(true);
  }
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

Benchmark::Benchmark(Benchmark&&) noexcept = default;
Benchmark& Benchmark::operator=(Benchmark&&) noexcept = default;
Benchmark::~Benchmark() = default;

double Benchmark::time() { return time_stages({}, false).compute; }

StageTimes Benchmark::time_stages(const std::map<std::string, TensorView>& uploads, bool downloads) {
  Device& device = state_->resources.device;
  Stream stream = state_->stream.get();
  StageTimes times;
  runtime::Stopwatch watch;
  if (device.is_host()) {
    state_->context.enqueue(stream);
    times.enqueue = times.compute = watch.seconds();
    return times;
  }

  for (const auto& [name, input] : uploads) {
    const auto place = state_->inputs.find(name);
    if (place == state_->inputs.end() || place->second.bytes() != input.bytes())
      fail(Code::bad_argument, "'{}' is not one of the inputs that the benchmark began with", name);
    if (place->second.location != Location::host)
      device.upload(place->second.as<std::byte>(), input.as<std::byte>(), input.bytes(), stream);
  }
  if (!uploads.empty()) {
    device.synchronize(stream);
    times.upload = watch.lap();
  }
  state_->start->record(stream);
  state_->context.enqueue(stream);
  state_->end->record(stream);
  times.enqueue = watch.lap();
  state_->end->wait();
  times.compute = state_->end->seconds_since(*state_->start);
  if (!downloads) return times;

  watch.lap();
  for (const auto& [name, bound] : state_->outputs) {
    const Tensor output = bound.owner ? bound : state_->context.take_output(name);
    if (state_->downloaded.size() < output.bytes()) state_->downloaded.resize(output.bytes());
    device.download(state_->downloaded.data(), output.as<std::byte>(), output.bytes(), stream);
  }
  times.download = watch.lap();
  return times;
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
