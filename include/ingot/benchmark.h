#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ingot/engine.h"

namespace ingot {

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
  // Each step with its median time.
  std::vector<StepInfo> profile(int runs);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
