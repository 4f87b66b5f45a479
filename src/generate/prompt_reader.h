#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "ingot/generator.h"

namespace ingot::generate {

// An export's decoder without a past. It takes a whole prompt at once, where the one with a past may be right
// only for one token at a time.
class PromptReader {
 public:
  PromptReader(const GeneratorModel& model, const Options& options);

  // The step's states after these tokens, on the device.
  std::map<std::string, Tensor> read(std::span<const std::int64_t> tokens);

 private:
  Engine engine_;
  Context context_;
};

}  // namespace ingot::generate
