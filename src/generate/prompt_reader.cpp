#include "generate/prompt_reader.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "generate/exported_decoder.h"
#include "generate/host_tensors.h"

namespace ingot::generate {
namespace {

Tensor input_for_prompt(const TensorInfo& input, std::span<const std::int64_t> tokens) {
  const Shape row{1, std::ssize(tokens)};
  if (input.name == kTokenInput) return integers_of(input.dtype, row, tokens);
  Tokens values(tokens.size(), 1);
  if (input.name == "attention_mask") return integers_of(input.dtype, row, values);
  std::iota(values.begin(), values.end(), 0);
  if (input.name == "position_ids") return integers_of(input.dtype, row, values);
  if (input.name == "cache_position") return integers_of(input.dtype, {row[1]}, values);

  // A merged decoder has the inputs of both its branches.
  Shape shape = input.shape;
  if (input.name.starts_with("past") && shape.size() > 2) {
    std::int64_t& positions = shape[shape.size() - 2];
    positions = std::max<std::int64_t>(positions, 0);
  }
  std::ranges::replace(shape, -1, 1);
  return zeros_of(input.dtype, shape);
}

Options sharing(Options options) {
  options.share_weights = true;
  return options;
}

}  // namespace

PromptReader::PromptReader(const GeneratorModel& model, const Options& options)
    : engine_(load_first_step(model, sharing(options))), context_(engine_.create_context(model.threads)) {}

Tensor PromptReader::read(std::span<const std::int64_t> tokens, Context& step) {
  std::map<std::string, Tensor> inputs;
  for (const TensorInfo& input : engine_.inputs()) inputs[input.name] = input_for_prompt(input, tokens);
  const std::map<std::string, Tensor> states = run_first_step(engine_, context_, inputs);
  step.set_state({states.begin(), states.end()});
  return context_.take_output(kLastLogits);
}

}  // namespace ingot::generate
