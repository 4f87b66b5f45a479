// Generates tokens with a language model. This is in libingot, and not in libingot_runtime.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingot/engine.h"

namespace ingot {

namespace generate {
class Scheduler;
struct Job;
}  // namespace generate

using Tokens = std::vector<std::int64_t>;

// ONNX files whose inputs and outputs have the names that optimum and onnxruntime-genai give them.
struct GeneratorModel {
  // It takes `input_ids` and `past_key_values.*`, and gives `logits` and `present.*`.
  std::filesystem::path decoder;
  std::filesystem::path encoder;  // For a model that has one.
  // The decoder without a past, which computes the keys and values of the encoder's output, or else of a
  // prompt. A merged decoder needs none.
  std::filesystem::path first_decoder;
  std::int64_t context_length = 0;  // The most tokens, with the prompt's. Zero is no bound.
  std::int64_t max_batch = 32;      // The requests that run together. Others wait.
  std::int64_t prompt_chunk = 512;  // The tokens of a prompt that one run takes.
  int threads = 0;                  // As for Engine::create_context.
};

struct GenerationSettings {
  std::int64_t max_tokens = 256;
  double temperature = 0;         // Zero takes the likeliest token.
  std::int64_t top_k = 0;         // Zero is all.
  double top_p = 1;               // The likeliest tokens that add up to this.
  double repetition_penalty = 1;  // Divides the logits of the tokens so far, or multiplies negative ones.
  // The same seed gives the same draws in any batch. Without one they are unpredictable.
  std::optional<std::uint64_t> seed;
  Tokens stop_tokens;  // Each ends the text, and is its last token.
  // For each of the first new tokens, those that it may be.
  std::vector<Tokens> choices;
  Tokens suppressed;           // These never come after the choices,
  Tokens suppressed_at_first;  // and these not right after them.
};

struct GenerationRequest {
  Tokens prompt;  // With an encoder, the decoder's first tokens.
  // The encoder's inputs, on the host, for a batch of one. Its `attention_mask` may be left out.
  std::map<std::string, Tensor> encoder_inputs;
  GenerationSettings settings;
};

enum class Finish : std::uint8_t { not_yet, stop_token, max_tokens, context_length, cancelled };

// One request on its way. Destruction cancels it.
class INGOT_API Generation {
 public:
  Generation(Generation&&) noexcept;
  Generation& operator=(Generation&&) noexcept;
  ~Generation();

  // The new tokens since the last call, which may be none yet; nothing once all have been taken. It runs one
  // round of the whole batch, unless another thread does. It throws this request's error, and no other's.
  std::optional<Tokens> next();
  // All that are left.
  Tokens rest();
  // Safe from any thread.
  void cancel();

  Finish finish() const;
  // The prompt's tokens that an earlier request had left in the cache.
  std::int64_t reused_tokens() const;

 private:
  friend class Generator;
  Generation(std::shared_ptr<generate::Scheduler> scheduler, std::shared_ptr<generate::Job> job);
  std::shared_ptr<generate::Scheduler> scheduler_;
  std::shared_ptr<generate::Job> job_;
};

// Requests from any number of threads join and leave one running batch. It has no thread of its own: those
// that wait for tokens do the work. Copies share the model and the batch.
class INGOT_API Generator {
 public:
  // It builds the model's files, or finds them in the cache. The memory limit holds for the decoder with its
  // caches, and for the encoder apart.
  explicit Generator(const GeneratorModel& model, const Options& options = {});

  // Fails at once for a prompt or a setting that the model cannot take.
  Generation start(GenerationRequest request) const;
  // The new tokens of each prompt.
  std::vector<Tokens> generate(const std::vector<Tokens>& prompts,
                               const GenerationSettings& settings = {}) const;

  // As it runs: its one input is `input_ids`, and it gives the last position's logits.
  const Engine& decoder() const;
  // Null without one.
  const Engine* encoder() const;

 private:
  std::shared_ptr<generate::Scheduler> scheduler_;
};

}  // namespace ingot
