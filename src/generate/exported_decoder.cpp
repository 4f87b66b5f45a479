#include "generate/exported_decoder.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "generate/errors.h"
#include "ingot/network.h"

namespace ingot::generate {
namespace {

constexpr const char* kBranchInput = "use_cache_branch";
constexpr std::string_view kPresentPrefix = "present";
constexpr std::string_view kForState = "for.";  // Before a state's name, in the outputs of a first step.

bool is_for_state(const std::string& output) { return output.starts_with(kForState); }
bool is_of_encoder(const std::string& cache) { return cache.find(".encoder.") != std::string::npos; }

// The axis of a cache that counts positions.
std::size_t position_axis(const TensorInfo& cache) { return cache.shape.size() - 2; }

// Of one row. Zero for a cache that does not grow.
std::size_t bytes_of_position(const TensorInfo& cache) {
  if (is_of_encoder(cache.name) || cache.shape.size() <= 2 || cache.shape[position_axis(cache)] >= 0)
    return 0;
  Shape shape = cache.typical_shape;
  shape[0] = shape[position_axis(cache)] = 1;
  return TensorView(nullptr, cache.dtype, shape).bytes();
}

std::string filled_like(Network& network, const TensorInfo& input, const std::string& shape, double value) {
  return network.add("Expand", {network.add_scalar(value, input.dtype), shape});
}

void add_last_logits(Network& network) {
  std::string logits = "logits";
  if (network.info(logits).shape.size() == 3) {
    logits = network.add("Slice", {logits, network.add_integers({-1}), network.add_integers({INT64_MAX}),
                                   network.add_integers({1})});
  }
  network.add_output(network.add("CastLike", {logits, network.add_scalar(0)}), kLastLogits);
}

// The engine that does so shares the step's weights. Under a memory limit it could not.
bool may_read_prompts_apart(const GeneratorModel& model, const Options& options) {
  return model.encoder.empty() && options.memory_limit.empty();
}

class StepWriter {
 public:
  explicit StepWriter(const GeneratorModel& model) : model_(model), network_(model.decoder) {
    for (const std::string& name : network_.inputs()) {
      const TensorInfo info = network_.info(name);
      (name.starts_with("past") ? caches_ : others_).push_back(info);
      if (name == kTokenInput) tokens_ = info;
    }
    if (tokens_.shape.size() != 2 || !network_.has("logits")) {
      refuse(Code::unsupported,
             "{} is not a decoder: it must take 'input_ids' [batch, positions], and give 'logits'",
             model.decoder.string());
    }
    if (growing_cache() == nullptr) {
      refuse(Code::unsupported,
             "{} has no 'past_key_values' of a dynamic length; export it with a task that ends in -with-past",
             model.decoder.string());
    }
  }

  StepEngine load(Options options) {
    const bool has_first_step = network_.has(kBranchInput) || !model_.first_decoder.empty();
    // What was traced with a past may lack the causal mask among several new tokens.
    if (tokens_.shape[1] < 0 && (has_first_step || !model_.encoder.empty())) {
      tokens_.shape[1] = 1;
      network_.redeclare_input(kTokenInput, kTokenInput, tokens_.shape, {tokens_.axes[0]});
    }
    let_sliding_caches_grow();
    name_sizes_alike();
    std::map<std::string, std::string> replacements;
    for (const TensorInfo& input : others_) {
      if (input.name != kTokenInput) replacements[input.name] = replacement_for(input);
    }
    for (const auto& [name, tensor] : replacements) network_.replace_input(name, tensor);

    options.state = {{"", "auto"}};
    for (const std::string& name : network_.outputs()) {
      if (!name.starts_with(kPresentPrefix) || is_of_encoder(name)) network_.remove_output(name);
    }
    const std::vector<std::string> presents = network_.outputs();
    add_last_logits(network_);
    // A plan follows the order of the outputs, and the logits need all the rest.
    for (const std::string& name : presents) {
      network_.remove_output(name);
      network_.add_output(name);
    }
    for (const TensorInfo& cache : caches_) {
      if (!is_of_encoder(cache.name)) continue;
      network_.add_output(cache.name, "kept." + cache.name);
      options.state["kept." + cache.name] = cache.name;
    }

    const bool takes_one_token = tokens_.shape[1] == 1;
    if (options.profiles.empty()) options.profiles = profiles(takes_one_token);
    const bool needs_reader = takes_one_token && has_first_step && may_read_prompts_apart(model_, options);
    options.share_weights = options.share_weights || needs_reader;
    StepEngine step{ingot::load(network_.to_onnx(), options), takes_one_token, needs_reader};
    for (const TensorInfo& cache : caches_) {
      step.position_bytes += bytes_of_position(cache);
      step.largest_position_bytes = std::max(step.largest_position_bytes, bytes_of_position(cache));
    }
    return step;
  }

 private:
  const TensorInfo* growing_cache() const {
    const auto found = std::ranges::find_if(caches_, [](const TensorInfo& cache) {
      return !is_of_encoder(cache.name) && cache.shape.size() > 2 && cache.shape[position_axis(cache)] < 0;
    });
    return found == caches_.end() ? nullptr : &*found;
  }

  const TensorInfo& encoder_cache(const std::string& needed_for) const {
    const auto found = std::ranges::find_if(caches_, is_of_encoder, &TensorInfo::name);
    if (found == caches_.end() || model_.encoder.empty())
      refuse(Code::bad_argument, "the decoder takes '{}', so it needs an encoder, and that one's keys",
             needed_for);
    return *found;
  }

  // A cache that slides has forgotten what a next turn would reuse, and its rows cannot differ in length. One
  // that grows gives the same results, since the keys before the window stay hidden.
  void let_sliding_caches_grow() {
    constexpr const char* kSlides = "sliding_window_cache";
    for (const NetworkNode& node : network_.nodes()) {
      if (node.attributes.contains(kSlides)) network_.remove_node_attribute(node.outputs.front(), kSlides);
    }
  }

  // Only sizes of one name are known to be equal.
  void name_sizes_alike() {
    const TensorInfo growing = *growing_cache();
    for (TensorInfo& cache : caches_) {
      if (cache.shape.size() <= 2) continue;
      TensorInfo wanted = cache;
      const std::size_t axis = position_axis(cache);
      if (cache.shape[0] < 0) wanted.axes[0] = tokens_.axes[0];
      if (is_of_encoder(cache.name)) {
        const TensorInfo& first = encoder_cache(cache.name);
        wanted.axes[axis] = first.shape[axis] < 0 ? first.axes[axis] : "encoder_positions";
        wanted.shape[axis] = -1;
      } else if (cache.shape[axis] < 0) {
        wanted.axes[axis] = growing.axes[position_axis(growing)];
      }
      if (wanted.axes == cache.axes) continue;
      network_.redeclare_input(cache.name, cache.name, wanted.shape, wanted.axes);
      cache = wanted;
    }
  }

  // As a vector of one.
  std::string size_of_axis(const std::string& tensor, std::size_t axis) {
    return network_.add("Shape", {tensor}, {{"start", axis}, {"end", axis + 1}});
  }

  std::string length_of(const TensorInfo& cache) { return size_of_axis(cache.name, position_axis(cache)); }
  std::string length_after_run() {
    return network_.add("Add", {length_of(*growing_cache()), size_of_axis(kTokenInput, 1)});
  }

  std::string ones_for_each_row(const TensorInfo& mask, const std::string& length) {
    const std::string shape = network_.add("Concat", {size_of_axis(kTokenInput, 0), length}, {{"axis", 0}});
    return filled_like(network_, mask, shape, 1);
  }

  std::string positions_as(const TensorInfo& input) {
    const std::string steps = network_.add(
        "Range", {network_.add_scalar(0, DType::i64), network_.add("Squeeze", {size_of_axis(kTokenInput, 1)}),
                  network_.add_scalar(1, DType::i64)});
    std::string positions = network_.add("Add", {steps, length_of(*growing_cache())});
    if (input.shape.size() == 2)
      positions = network_.add("Expand", {positions, network_.add("Shape", {kTokenInput})});
    return network_.add("CastLike", {positions, network_.add_scalar(0, input.dtype)});
  }

  // With 1 for each dynamic size.
  std::string constant_for(const TensorInfo& input, double value) {
    Shape shape = input.shape;
    std::ranges::replace(shape, -1, 1);
    return filled_like(network_, input, network_.add_integers(shape), value);
  }

  std::string replacement_for(const TensorInfo& input) {
    const std::string& name = input.name;
    const std::size_t rank = input.shape.size();
    if ((name == "attention_mask" || name == "decoder_attention_mask") && rank == 2)
      return ones_for_each_row(input, length_after_run());
    if (name == "encoder_attention_mask") return ones_for_each_row(input, length_of(encoder_cache(name)));
    if ((name == "position_ids" && rank == 2) || (name == "cache_position" && rank == 1))
      return positions_as(input);
    if (name == kBranchInput || name == "num_logits_to_keep") return constant_for(input, 1);
    // With a past, the decoder has its keys and values instead.
    if (name == "encoder_hidden_states") {
      encoder_cache(name);
      return constant_for(input, 0);
    }
    refuse(Code::unsupported,
           "the decoder takes '{}', which a generator cannot feed; run it with a context instead", name);
  }

  // One row that decodes, a full batch of them, and a prompt.
  std::vector<Profile> profiles(bool takes_one_token) const {
    constexpr std::int64_t kTypicalLength = 1024;
    const auto at = [&](std::int64_t batch, std::int64_t count) {
      const Shape tokens{tokens_.shape[0] < 0 ? batch : tokens_.shape[0],
                         tokens_.shape[1] < 0 ? count : tokens_.shape[1]};
      const TensorInfo& cache = *growing_cache();
      Shape past = cache.typical_shape;
      past[0] = cache.shape[0] < 0 ? tokens[0] : past[0];
      const std::int64_t longest = model_.context_length > 0 ? model_.context_length : kTypicalLength;
      past[position_axis(cache)] = std::max<std::int64_t>(std::min(longest, kTypicalLength) - count, 0);
      return Profile{{kTokenInput, {tokens, tokens, tokens}}, {cache.name, {past, past, past}}};
    };
    std::vector<Profile> all{at(1, 1), at(model_.max_batch, 1)};
    if (!takes_one_token) all.push_back(at(1, model_.prompt_chunk));
    return all;
  }

  const GeneratorModel& model_;
  Network network_;
  TensorInfo tokens_;
  std::vector<TensorInfo> caches_;
  std::vector<TensorInfo> others_;
};

}  // namespace

StepEngine load_step(const GeneratorModel& model, Options options) {
  return StepWriter(model).load(std::move(options));
}

Engine load_first_step(const GeneratorModel& model, const Options& options) {
  Network network(model.first_decoder.empty() ? model.decoder : model.first_decoder);
  if (network.has(kBranchInput)) {
    const TensorInfo branch = network.info(kBranchInput);
    network.replace_input(kBranchInput, filled_like(network, branch, network.add_integers({1}), 0));
  }
  const std::vector<std::string> outputs = network.outputs();
  // They come first as in the step, so that both engines join the same weights in the same order.
  if (model.encoder.empty()) add_last_logits(network);
  for (const std::string& name : outputs) {
    network.remove_output(name);
    if (name.starts_with(kPresentPrefix) && (is_of_encoder(name) || model.encoder.empty()))
      network.add_output(name,
                         std::string(kForState) + "past_key_values" + name.substr(kPresentPrefix.size()));
  }
  if (std::ranges::none_of(network.outputs(), is_for_state)) {
    refuse(Code::bad_argument,
           "the decoder does not give the first keys and values; it needs beside it the decoder_model.onnx "
           "of the same export");
  }
  return load(network.to_onnx(), without_shapes(options));
}

std::map<std::string, Tensor> run_first_step(const Engine& engine, Context& context,
                                             const std::map<std::string, Tensor>& inputs) {
  for (const auto& [name, tensor] : inputs) context.bind(name, tensor);
  context.enqueue();
  context.synchronize();
  std::map<std::string, Tensor> states;
  for (const TensorInfo& output : engine.outputs()) {
    if (is_for_state(output.name))
      states[output.name.substr(kForState.size())] = context.take_output(output.name);
  }
  return states;
}

Options without_shapes(Options options) {
  options.profiles.clear();
  options.calibration = {};
  return options;
}

}  // namespace ingot::generate
