#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ingot/engine.h"

namespace ingot {

// In seconds. The compute is timed as by Benchmark::time, and the others by the clock.
struct StageTimes {
  double upload = 0;
  double enqueue = 0;  // The host's part of the compute.
  double compute = 0;
  double download = 0;
};

// A context to be timed, with a stream of its own, and with its inputs and outputs already on the device.
class INGOT_API Benchmark {
 public:
  // Copies the inputs from the host, and runs once.
  Benchmark(const Engine& engine, const std::map<std::string, TensorView>& inputs, int threads = 0);
  Benchmark(Benchmark&&) noexcept;
  Benchmark& operator=(Benchmark&&) noexcept;
  ~Benchmark();

  // The seconds of one run: between two events on a GPU, and by the clock on the CPU.
  double time();
  // One run, after copying these inputs from the host again, and before copying the outputs to it if
  // `downloads`. The CPU copies nothing.
  StageTimes time_stages(const std::map<std::string, TensorView>& uploads, bool downloads);
  // Each step with its median time.
  std::vector<StepInfo> profile(int runs);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
