// A stage launches directly the first time that it meets a shape, and as a CUDA graph after that.
#include "cuda/run/executable.h"

#include <algorithm>
#include <list>

#include "cuda/run/graph.h"
#include "cuda/run/kernel_call.h"
#include "cuda/run/trace.h"

namespace ingot::cuda {
namespace {

// The smallest graph takes 113 KiB of device memory, and saves nothing on a kernel or two.
constexpr std::size_t kFewestStepsInGraph = 4;
constexpr std::size_t kMostRemembered = 16;

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(Gpu& gpu, Device& device, const plan::Plan& plan)
      : gpu_(gpu), device_(device), plan_(plan), modules_(plan.code.size()) {}

  void launch(std::uint32_t block_index, std::uint32_t stage_index, const Frame& frame) override {
    const plan::Block& block = plan_.blocks[block_index];
    const plan::Stage& stage = block.stages[stage_index];
    const ContextScope scope(gpu_);
    const std::lock_guard lock(mutex_);
    if (is_traced()) return launch_traced(stage, frame);
    const bool may_replay = stage.steps.size() >= kFewestStepsInGraph && !device_.is_capturing(frame.stream);
    if (Replay* replay = may_replay ? recall(block, stage, frame) : nullptr) {
      try {
        replay->graph ? follow_addresses(*replay, frame) : record(*replay, block, frame);
        replay->graph->launch(frame.stream);
      } catch (...) {
        replay->graph.reset();  // It may hold the addresses of two runs.
        throw;
      }
      return;
    }
    for (const LoadedLaunch& kernel : choose(stage, frame))
      KernelCall(kernel.function, *kernel.launch, frame).launch(frame.stream);
  }

  // A step is timed as a chain of copies of itself, since an event between two kernels costs more than a
  // small kernel does. So its data is as warm in the caches as it can be. A step that updates memory runs
  // once.
  void profile(std::uint32_t block, std::uint32_t stage, const Frame& frame,
               std::span<double> seconds) override {
    constexpr int kCopies = 16;
    const ContextScope scope(gpu_);
    const std::lock_guard lock(mutex_);
    const std::vector<plan::Step>& steps = plan_.blocks[block].stages[stage].steps;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      seconds[i] = 0;
      const plan::Launch* launch = frame.choose(steps[i]);
      if (launch == nullptr) continue;
      if (!is_repeatable(accesses_of(*launch, plan_.blocks[block], frame))) {
        seconds[i] = time_once(load(*launch), frame);
        continue;
      }
      KernelGraph chain(gpu_);
      for (int previous = -1; previous + 1 < kCopies; ++previous)
        chain.add(load(*launch), frame, std::span(&previous, previous < 0 ? 0 : 1));
      seconds[i] = time_graph(chain, kCopies, 1, device_, frame.stream);
    }
  }

 private:
  // A stage at one shape, in one arena.
  struct Replay {
    const plan::Stage* stage = nullptr;
    std::vector<std::int64_t> slots;
    std::vector<std::byte*> buffers;
    std::vector<LoadedLaunch> kernels;
    std::unique_ptr<KernelGraph> graph;
  };

  // Kernels load when first used: most variants never are.
  LoadedLaunch load(const plan::Launch& launch) {
    std::shared_ptr<const Module>& module = modules_[launch.code];
    if (!module) module = gpu_.load(plan_.code[launch.code], header_of(launch).prefers_cache != 0);
    return {&launch, module->function()};
  }

  double time_once(const LoadedLaunch& kernel, const Frame& frame) {
    KernelCall call(kernel.function, *kernel.launch, frame);
    const std::unique_ptr<Event> start = device_.create_event(true);
    const std::unique_ptr<Event> end = device_.create_event(true);
    start->record(frame.stream);
    call.launch(frame.stream);
    end->record(frame.stream);
    end->wait();
    return end->seconds_since(*start);
  }

  std::vector<LoadedLaunch> choose(const plan::Stage& stage, const Frame& frame) {
    std::vector<LoadedLaunch> kernels;
    for (const plan::Step& step : stage.steps) {
      if (const plan::Launch* launch = frame.choose(step)) kernels.push_back(load(*launch));
    }
    return kernels;
  }

  // A graph would hide from the tool which step a kernel is.
  void launch_traced(const plan::Stage& stage, const Frame& frame) {
    for (const plan::Step& step : stage.steps) {
      const plan::Launch* launch = frame.choose(step);
      if (launch == nullptr) continue;
      const TraceRange range(step.origins.empty() ? step.name : step.name + ": " + step.origins.front());
      KernelCall(load(*launch).function, *launch, frame).launch(frame.stream);
    }
  }

  // Nothing the first time, which it remembers.
  Replay* recall(const plan::Block& block, const plan::Stage& stage, const Frame& frame) {
    const std::span<const std::int64_t> slots = frame.slots.first(stage.slots_end);
    const auto matches = [&](const Replay& replay) {
      if (replay.stage != &stage || !std::equal(slots.begin(), slots.end(), replay.slots.begin()))
        return false;
      for (std::size_t i = 0; i < block.buffers.size(); ++i) {
        const plan::Buffer& buffer = block.buffers[i];
        const bool in_arena =
            buffer.kind == plan::Buffer::Kind::temporary && &block.stages[buffer.stage] <= &stage;
        if (in_arena && replay.buffers[i] != frame.buffers[i]) return false;
      }
      return true;
    };
    if (const auto found = std::find_if(replays_.begin(), replays_.end(), matches); found != replays_.end()) {
      replays_.splice(replays_.begin(), replays_, found);
      return &replays_.front();
    }

    if (replays_.size() == kMostRemembered) {
      // A loop's ever new shapes must not push out the graphs of its surroundings.
      const auto unused = std::find_if(replays_.rbegin(), replays_.rend(),
                                       [](const Replay& replay) { return !replay.graph; });
      replays_.erase(std::prev(unused != replays_.rend() ? unused.base() : replays_.end()));
    }
    replays_.push_front({&stage, {slots.begin(), slots.end()}, {frame.buffers.begin(), frame.buffers.end()}});
    return nullptr;
  }

  void record(Replay& replay, const plan::Block& block, const Frame& frame) {
    replay.kernels = choose(*replay.stage, frame);
    std::vector<std::vector<Access>> accesses;
    for (const LoadedLaunch& kernel : replay.kernels)
      accesses.push_back(accesses_of(*kernel.launch, block, frame));
    const std::vector<Dependencies> dependencies = find_dependencies(accesses);
    auto graph = std::make_unique<KernelGraph>(gpu_);
    for (std::size_t i = 0; i < replay.kernels.size(); ++i)
      graph->add(replay.kernels[i], frame, dependencies[i].direct);
    replay.graph = std::move(graph);
    replay.buffers.assign(frame.buffers.begin(), frame.buffers.end());
  }

  // Inputs and outputs may be elsewhere on every call.
  static void follow_addresses(Replay& replay, const Frame& frame) {
    if (std::equal(frame.buffers.begin(), frame.buffers.end(), replay.buffers.begin())) return;
    const auto has_moved = [&](const plan::Address& at) {
      return replay.buffers[at.buffer] != frame.buffers[at.buffer];
    };
    for (int i = 0; i < std::ssize(replay.kernels); ++i) {
      const std::vector<plan::Address>& addresses = replay.kernels[i].launch->addresses;
      if (std::any_of(addresses.begin(), addresses.end(), has_moved))
        replay.graph->update(i, replay.kernels[i], frame);
    }
    replay.buffers.assign(frame.buffers.begin(), frame.buffers.end());
  }

  Gpu& gpu_;
  Device& device_;
  const plan::Plan& plan_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Module>> modules_;
  std::list<Replay> replays_;  // The most recent first.
};

}  // namespace

std::unique_ptr<Executable> make_executable(Gpu& gpu, Device& device, const plan::Plan& plan) {
  return std::make_unique<GpuExecutable>(gpu, device, plan);
}

}  // namespace ingot::cuda
