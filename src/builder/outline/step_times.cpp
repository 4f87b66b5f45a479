// Context::profile lists launches, and an outline needs to know which step of the plan each one is.
#include "builder/outline/step_times.h"

#include <algorithm>

#include "api/describe.h"
#include "api/devices.h"
#include "runtime/custom_steps.h"
#include "runtime/execution.h"
#include "runtime/stopwatch.h"

namespace ingot::builder {
namespace {

constexpr int kMostProfiles = 21;
constexpr double kSecondsToProfile = 2;

MeasuredSteps sum_by_step(const std::vector<runtime::StepTime>& launches, const Device& device) {
  MeasuredSteps steps;
  for (const runtime::StepTime& time : launches) {
    auto& [step, calls] = steps[time.step];
    if (calls++ == 0) {
      step = api::describe_step(time, device);
      continue;
    }
    step.seconds += time.seconds;
    step.flops += time.flops;
    step.bytes_moved += time.bytes_moved;
  }
  return steps;
}

}  // namespace

StepTimes time_steps(const std::shared_ptr<const runtime::LoadedPlan>& plan, const api::Views& inputs,
                     int threads) {
  runtime::Execution execution(plan, api::host_outputs());
  for (const auto& [name, tensor] : inputs) {
    execution.bind_input(api::port_index(plan->main().inputs, name, "input"), {tensor.as<std::byte>(), true},
                         tensor.dtype, tensor.shape);
  }
  runtime::OperatorInstances operators;
  const runtime::BorrowedStream stream(plan->resources());
  execution.enqueue({.stream = stream.get(), .threads = threads, .operators = &operators});

  MeasuredSteps steps;
  std::map<const plan::Step*, std::vector<double>> samples;
  const runtime::Stopwatch watch;
  for (int run = 0; run < kMostProfiles && watch.seconds() < kSecondsToProfile; ++run) {
    std::vector<runtime::StepTime> launches;
    execution.enqueue(
        {.stream = stream.get(), .threads = threads, .profile = &launches, .operators = &operators});
    steps = sum_by_step(launches, plan->device());
    for (const auto& [step, measured] : steps) samples[step].push_back(measured.step.seconds);
  }
  plan->device().synchronize(stream.get());
  for (auto& [step, measured] : steps) {
    std::ranges::sort(samples[step]);
    measured.step.seconds = samples[step][samples[step].size() / 2];
  }
  return {std::move(steps), {execution.symbols().begin(), execution.symbols().end()}};
}

}  // namespace ingot::builder
