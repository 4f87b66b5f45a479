// The rules by which a search operator changes the scores of the next token.
#pragma once

#include <optional>

#include "frontend/onnx/ops/search/decoder.h"

namespace ingot::onnx {

// The ids of Whisper's special tokens. Those from `first_time` on are timestamps.
struct WhisperTokens {
  std::int64_t start, translate, transcribe, start_of_lm, no_timestamps, first_time;
};

// A null value turns its rule off.
struct TokenRules {
  std::int64_t end_token = -1;
  Dim prompt_length;
  Dim least_length;
  Value repetition_penalty;
  std::int64_t banned_ngram = 0;
  Value allowed;        // [vocabulary]
  Value allowed_first;  // [rows, vocabulary]
  Value temperature;
  Value penalties;  // [rows, vocabulary]
  Value wants_timestamps;
  WhisperTokens whisper{};

  // `scores` is [rows, vocabulary], and `tokens` [rows, step.length].
  Value apply(const SearchStep& step, Value scores, Value tokens) const;
};

}  // namespace ingot::onnx
