#pragma once

#include <map>
#include <string>

#include "ingot/generator.h"

namespace ingot::generate {

// The half of an encoder-decoder model that runs once for a request.
class SourceEncoder {
 public:
  SourceEncoder(const GeneratorModel& model, const Options& options);

  const Engine& engine() const { return encoder_; }
  // The decoder's states that hold the source's keys and values, on the device.
  std::map<std::string, Tensor> encode(const std::map<std::string, Tensor>& inputs);

 private:
  Engine encoder_;
  Engine projection_;
  Context encoding_;
  Context projecting_;
};

}  // namespace ingot::generate
