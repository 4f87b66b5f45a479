#pragma once

#include <cstdint>
#include <span>

#include "ingot/generator.h"

namespace ingot::generate {

// An export's decoder without a past. It takes a whole prompt at once, where the one with a past may be right
// only for one token at a time. It shares that one's weights.
class PromptReader {
 public:
  PromptReader(const GeneratorModel& model, const Options& options);

  // Gives `step` its states after these tokens. Returns the last one's logits, on the device.
  Tensor read(std::span<const std::int64_t> tokens, Context& step);

 private:
  Engine engine_;
  Context context_;
};

}  // namespace ingot::generate
