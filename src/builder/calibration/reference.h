// FP32's answers to some inputs, and how far another engine's are from them.
#pragma once

#include <span>

#include "builder/calibration/trial.h"

namespace ingot::builder {

// Of the output that is furthest off, in the L2 norm over all the inputs.
struct Deviation {
  double relative = 0;
  // Relative to how much the output varies about its mean. Scores that share a large offset hide their error
  // from the other.
  double of_spread = 0;
};

class Reference {
 public:
  Reference(const Trials& trials, std::span<const Batch> samples);

  std::size_t size() const { return samples_.size(); }
  // On the first `count` samples.
  Deviation compare(Context& context, std::size_t count, const Batch& further_inputs = {}) const;

 private:
  struct Output {
    std::int64_t elements = 0;
    std::vector<double> some;  // All of them, unless they are many.
  };
  using Outputs = std::map<std::string, Output>;

  static Outputs outputs_of(Context& context, const Batch& inputs);

  std::span<const Batch> samples_;
  std::vector<Outputs> expected_;
};

}  // namespace ingot::builder
