#include "cpu/run/executable.h"

#include <chrono>

#include "base/error.h"
#include "base/interrupt.h"
#include "cpu/run/float_mode.h"
#include "cpu/run/kernels.h"

namespace ingot::cpu {
namespace {

// Beside a step that moves more, reading the clock costs nothing.
constexpr std::int64_t kBytesOfShortStep = 256 << 10;

using Run = void (*)(const Call&);

struct Kernel {
  std::string_view name;
  std::size_t config_bytes;
  Run run;
};

template <class Config>
constexpr Kernel kernel(Run run) {
  return {Config::kKernel, sizeof(Config), run};
}

constexpr Kernel kKernels[] = {
    kernel<MapConfig>(run_map),
    kernel<ScanConfig>(run_scan),
    kernel<RankConfig>(run_rank),
    kernel<TruePositionsConfig>(run_true_positions),
    kernel<UpdateConfig>(run_update),
    kernel<BlendConfig>(run_blend),
    kernel<ScatterConfig>(run_scatter),
    kernel<SuppressConfig>(run_suppress),
    kernel<PackConfig>(run_pack),
    kernel<PackBytesConfig>(run_pack_bytes),
    kernel<PlainMatMulConfig>(run_plain_matmul),
    kernel<MatMulConfig>(run_matmul),
    kernel<UnpackedMatMulConfig>(run_unpacked_matmul),
    kernel<CodedMatMulConfig>(run_coded_matmul),
    kernel<ConvConfig>(run_conv),
    kernel<WinogradConfig>(run_winograd),
    kernel<ChannelwiseConfig>(run_channelwise),
    kernel<ByteDepthwiseConfig>(run_byte_depthwise),
    kernel<BytePoolConfig>(run_byte_pool),
    kernel<AttentionConfig>(run_attention),
    kernel<RecurrenceConfig>(run_recurrence),
};

Run find_kernel(const plan::Launch& launch) {
  for (const Kernel& kernel : kKernels) {
    const std::size_t bytes = launch.config.size();
    if (kernel.name == launch.kernel && bytes >= kernel.config_bytes && bytes % kConfigAlignment == 0) {
      return kernel.run;
    }
  }
  fail(Code::bad_engine, "the plan needs a CPU kernel '{}' that this release lacks; rebuild the engine",
       launch.kernel);
}

class CpuExecutable final : public Executable {
 public:
  explicit CpuExecutable(const plan::Plan& plan) : plan_(plan) {
    for (const plan::Block& block : plan.blocks) {
      auto& stages = runs_.emplace_back();
      for (const plan::Stage& stage : block.stages) {
        auto& runs = stages.emplace_back();
        for (const plan::Step& step : stage.steps) {
          for (const plan::Launch& launch : step.variants) runs.push_back(find_kernel(launch));
        }
      }
    }
  }

  void launch(std::uint32_t block, std::uint32_t stage, const Frame& frame) override {
    run_steps(block, stage, frame, [] {});
  }

  void profile(std::uint32_t block, std::uint32_t stage, const Frame& frame,
               std::span<double> seconds) override {
    auto start = std::chrono::steady_clock::now();
    std::size_t step = 0;
    run_steps(block, stage, frame, [&] {
      const auto now = std::chrono::steady_clock::now();
      seconds[step++] = std::chrono::duration<double>(now - start).count();
      start = now;
    });
  }

 private:
  template <class AfterStep>
  void run_steps(std::uint32_t block, std::uint32_t stage, const Frame& frame, const AfterStep& after_step) {
    const Run* runs = runs_[block][stage].data();
    const std::vector<plan::Step>& steps = plan_.blocks[block].stages[stage].steps;
    for (auto step = steps.begin(); step != steps.end();) {
      // The caller's code runs in its own floating-point mode, and while this run holds no cores.
      if (step != steps.begin()) Interrupts::check();
      const KernelFloatMode mode;
      Team team(frame.threads, frame.worker_memory);
      for (bool is_interrupted = false; step != steps.end() && !is_interrupted; ++step) {
        if (const plan::Launch* launch = frame.choose(*step)) {
          runs[launch - step->variants.data()](Call(*launch, frame, team));
        }
        runs += step->variants.size();
        after_step();
        is_interrupted = frame.slots[step->bytes_moved] > kBytesOfShortStep && Interrupts::are_due();
      }
    }
  }

  const plan::Plan& plan_;
  // By block and stage, one for each variant of each step.
  std::vector<std::vector<std::vector<Run>>> runs_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(const plan::Plan& plan) {
  return std::make_unique<CpuExecutable>(plan);
}

}  // namespace ingot::cpu
