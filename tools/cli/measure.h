// What `ingot bench` measures. All times are in seconds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "ingot/benchmark.h"
#include "support/timing.h"

namespace ingot::cli {

struct EngineTimes {
  std::string file;
  std::string device;
  std::map<std::string, Shape> shapes;
  LoadReport load;
  MemoryNeed memory;
  Timing alone;
  // With other engines.
  std::optional<Timing> in_turn;
  std::optional<Timing> at_once;
  // From host memory and back, at the given rate, each engine on its own thread.
  std::optional<Timing> paced;
  std::vector<StepInfo> steps;
};

struct BenchReport {
  std::vector<EngineTimes> engines;
  // For one run of every engine, by the clock.
  double round_in_turn = 0;
  double round_at_once = 0;
};

Timing time_alone(Benchmark& benchmark, const Arguments& arguments);
BenchReport measure(const Arguments& arguments);

}  // namespace ingot::cli
