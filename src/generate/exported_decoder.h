// What exporters' decoders have in common, by the names of their inputs and outputs.
#pragma once

#include <string>
#include <string_view>

#include "ingot/generator.h"

namespace ingot::generate {

constexpr const char* kTokenInput = "input_ids";
constexpr const char* kLastLogits = "last_logits";

struct StepEngine {
  Engine engine;
  bool takes_one_token = false;  // At a time.
};

// The decoder as a function of tokens alone, with its caches as states. Masks and positions follow from the
// caches' lengths. The encoder's keys and values are states that it passes through.
StepEngine load_step(const GeneratorModel& model, Options options);

// The decoder's part that turns the encoder's output into keys and values. Each output has the name of the
// step's state, after kForState.
Engine load_projection(const GeneratorModel& model, const Options& options);
constexpr std::string_view kForState = "for.";

}  // namespace ingot::generate
