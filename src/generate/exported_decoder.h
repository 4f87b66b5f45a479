// What exporters' decoders have in common, by the names of their inputs and outputs.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "ingot/generator.h"

namespace ingot::generate {

constexpr const char* kTokenInput = "input_ids";
constexpr const char* kLastLogits = "last_logits";

struct StepEngine {
  Engine engine;
  bool takes_one_token = false;  // At a time.
  // The export has a decoder without a past too, as a file or as a branch, that should read the prompts. The
  // engine then offers its weights to that one.
  bool needs_reader = false;
  // What one position takes in the model's own types: of all the caches that grow, and of the largest.
  std::size_t position_bytes = 0;
  std::size_t largest_position_bytes = 0;
};

// The decoder as a function of tokens alone, with its caches as states. Masks and positions follow from the
// caches' lengths. The encoder's keys and values are states that it passes through.
StepEngine load_step(const GeneratorModel& model, Options options);

// The part of the decoder without a past that gives the step's first states: the keys and values of an
// encoder's output, or else those of a prompt, with its kLastLogits.
Engine load_first_step(const GeneratorModel& model, const Options& options);
// Gives the states by their names, on the device.
std::map<std::string, Tensor> run_first_step(const Engine& engine, Context& context,
                                             const std::map<std::string, Tensor>& inputs);
// For the engines beside the step, whose inputs are other ones.
Options without_shapes(Options options);

}  // namespace ingot::generate
