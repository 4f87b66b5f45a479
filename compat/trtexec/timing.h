// The measured runs. All times are in milliseconds.
#pragma once

#include "trtexec/tensors.h"

namespace ingot::trtexec {

struct Query {
  double start = 0;  // Since the warm-up began.
  double upload = 0;
  double enqueue = 0;  // On the host, while the compute begins.
  double compute = 0;
  double download = 0;
  double end = 0;

  double latency() const { return upload + compute + download; }
};

struct Trace {
  std::size_t warm_ups = 0;
  std::vector<Query> queries;  // Of all the streams, by their starts.
};

Trace time_queries(const Engine& engine, const Tensors& inputs, const Flags& flags);

struct StepTimes {
  std::string name;
  std::vector<double> times;  // One for each run.
};

std::vector<StepTimes> time_steps(const Engine& engine, const Tensors& inputs, const Flags& flags);

}  // namespace ingot::trtexec
