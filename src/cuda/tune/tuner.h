// Timing candidates on the GPU, on noise.
#pragma once

#include <optional>

#include "cuda/tune/tuning_device.h"

namespace ingot::cuda {

// Each entrant's seconds, as a link in a chain of itself; infinite if its result, of that type, is not the
// majority's. Empty if the tensors do not fit in memory.
std::vector<double> time_alone(TuningDevice& device, const plan::Block& block,
                               std::span<const std::int64_t> slots, std::span<const Entrant> entrants,
                               DType result);

// A step of a whole run. Steps of one group have as many entrants, and take the same one.
struct ChainStep {
  std::vector<Entrant> entrants;  // The best alone comes first.
  size_t group = 0;
};

struct ChainResult {
  std::vector<size_t> picks;  // Each group's best entrant.
  double seconds = 0;
};

// A short kernel starts while those before it still run, if they leave it room; so its best tile alone may
// not be its best in the model. Returns nothing if the whole run does not fit in memory. `tick` is called now
// and then, with the groups tried so far.
std::optional<ChainResult> tune_in_chain(TuningDevice& device, const plan::Block& block,
                                         std::span<const std::int64_t> slots,
                                         std::span<const ChainStep> steps,
                                         const std::function<void(size_t, size_t)>& tick);

}  // namespace ingot::cuda
