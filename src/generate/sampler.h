// Chooses each row's next token from its logits, on the device.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "generate/job.h"

namespace ingot::generate {

class Sampler {
 public:
  // The most steps whose tokens stay on the device before they are read.
  static constexpr std::int64_t kMostSteps = 16;

  Sampler(const Engine& decoder, const GeneratorModel& model);

  // Whether its logits are changed by what the host knows of its tokens, so that each must be read first.
  static bool adjusts(const Job& job);

  // Enqueues step number `step` since the jobs' tokens were last read. Gives the decoder's next input.
  Tensor enqueue(const Tensor& logits, std::span<Job* const> jobs, std::int64_t step);
  // Waits for the last `steps` tokens of each row.
  std::vector<Tokens> read(std::int64_t steps);

 private:
  // What the batch needs, since each costs time.
  struct Kind {
    bool adjusts = false;
    bool draws = false;
    bool draws_among_many = false;

    auto operator<=>(const Kind&) const = default;
  };

  Context& context_for(Kind kind, std::int64_t vocabulary);

  Options options_;
  int threads_;
  DType id_type_;
  std::map<Kind, Context> contexts_;
  Tensor recent_;      // [rows, kMostSteps], the newest last.
  Tensor next_draws_;  // On the device, which spares a step the wait for a copy.
};

}  // namespace ingot::generate
