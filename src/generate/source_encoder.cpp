#include "generate/source_encoder.h"

#include <algorithm>

#include "generate/exported_decoder.h"
#include "generate/host_tensors.h"

namespace ingot::generate {
namespace {

Tensor mask_of_ones(const TensorInfo& mask, std::int64_t length) {
  return integers_of(mask.dtype, {1, length}, Tokens(length, 1));
}

// For an input of the decoder that its keys and values of the source do not depend on.
Tensor placeholder_for(const TensorInfo& input, std::int64_t source_length) {
  if (input.name == "encoder_attention_mask") return mask_of_ones(input, source_length);
  Shape shape = input.shape;
  std::ranges::replace(shape, -1, 1);
  if (input.name.find(".encoder.") != std::string::npos && input.shape[shape.size() - 2] < 0)
    shape[shape.size() - 2] = source_length;
  return zeros_of(input.dtype, shape);
}

}  // namespace

SourceEncoder::SourceEncoder(const GeneratorModel& model, const Options& options)
    : encoder_(load(model.encoder, without_shapes(options))),
      projection_(load_first_step(model, options)),
      encoding_(encoder_.create_context(model.threads)),
      projecting_(projection_.create_context(model.threads)) {}

std::map<std::string, Tensor> SourceEncoder::encode(const std::map<std::string, Tensor>& inputs) {
  std::map<std::string, Tensor> fed = inputs;
  const auto tokens = inputs.find(kTokenInput);
  for (const TensorInfo& input : encoder_.inputs()) {
    if (input.name == "attention_mask" && tokens != inputs.end() && tokens->second.shape.size() == 2)
      fed.try_emplace(input.name, mask_of_ones(input, tokens->second.shape[1]));
  }
  encoding_.unbind_all();
  for (auto& [name, tensor] : fed) {
    tensor.location = Location::host;
    encoding_.bind(name, tensor);
  }
  encoding_.enqueue();
  const Tensor hidden = encoding_.take_output(encoder_.outputs().front().name);
  encoding_.synchronize();

  std::map<std::string, Tensor> projected;
  for (const TensorInfo& input : projection_.inputs())
    projected[input.name] =
        input.name == "encoder_hidden_states" ? hidden : placeholder_for(input, hidden.shape.at(1));
  return run_first_step(projection_, projecting_, projected);
}

}  // namespace ingot::generate
