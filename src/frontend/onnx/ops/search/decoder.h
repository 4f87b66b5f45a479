// The graphs within a search operator: a decoder with a KV cache and, for T5 and Whisper, an encoder. Their
// inputs have the names that ONNX Runtime's tools give them.
#pragma once

#include <map>
#include <string_view>

#include "frontend/onnx/call.h"
#include "frontend/onnx/scope.h"

namespace ingot::onnx {

// Where one step of a search is built: before its loop, or within it.
struct SearchStep {
  Scope& scope;
  Scope::Capture capture;
  Dim length;  // The tokens so far.
};

class Decoder {
 public:
  struct Prediction {
    Value logits;  // f32 [rows, vocabulary], of the next token.
    Values pasts;
  };

  Decoder(Call& call, int mask_input, Value given_prompt, Dim capacity);

  // i32 [batch, tokens]: what every sequence begins with.
  Value prompt() const { return prompt_; }

  // Reads the prompt. Each row then becomes `beams` rows.
  Prediction begin(const Dim& beams);
  // `sequences` is [rows, capacity].
  Prediction next(const SearchStep& step, Value sequences, const Values& pasts) const;

  static int row_axis(Value past) { return past.rank() - 4; }
  // None, if each past is a buffer of the whole capacity.
  std::vector<int> growing_axes(Value past) const;

 private:
  using Named = std::map<std::string_view, Value>;

  Prediction read_text();
  Prediction encode();
  Values empty_pasts() const;
  Named buffer_inputs(Graph& graph, const Dim& seen) const;
  Prediction predict(Scope& scope, const GraphProto& graph, const Named& named, const Values& pasts) const;
  Value last_logits(Value logits) const;

  Call& call_;
  const GraphProto& decoder_;
  bool has_encoder_;
  bool has_buffers_;
  Dim capacity_;
  Dim beams_ = 1;
  std::int64_t vocabulary_;
  Value prompt_;
  Value mask_;            // Of the operator's first input.
  Value first_position_;  // [rows, 1], of the first new token, without an encoder.
  Named encoded_;
  Values cross_pasts_;
};

}  // namespace ingot::onnx
