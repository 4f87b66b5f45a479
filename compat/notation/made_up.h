// Inputs that a tool makes up for timing. It is apart from the rest of notation, which needs no engine.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "ingot/engine.h"

namespace ingot::notation {

// Whether an input of this type may hold indices. Narrower integers are taken for pixels or samples.
inline bool may_hold_indices(DType dtype) { return dtype == DType::i32 || dtype == DType::i64; }

// Made-up indices are 0 or 1, and a table may have one row, as RoBERTa's token types do. If the model refuses
// the inputs, this makes zeros of one of the `made_up` ones, or else of all. Where nothing helps they stay,
// and the caller's own run reports the error.
inline void bring_into_range(const Engine& engine, std::map<std::string, Tensor>& inputs,
                             const std::vector<std::string>& made_up) {
  if (made_up.empty()) return;
  const auto is_refused = [&](const std::map<std::string, Tensor>& tried) {
    try {
      engine.create_context().run({tried.begin(), tried.end()});
      return false;
    } catch (const Error& error) {
      return error.code() == Code::bad_argument;
    }
  };
  if (!is_refused(inputs)) return;

  std::vector<std::vector<std::string>> choices;
  for (const std::string& name : made_up) choices.push_back({name});
  if (made_up.size() > 1) choices.push_back(made_up);
  for (const std::vector<std::string>& names : choices) {
    std::map<std::string, Tensor> tried = inputs;
    for (const std::string& name : names) {
      Tensor& zeros = tried[name] = Tensor::allocate(inputs[name].dtype, inputs[name].shape);
      std::memset(zeros.data, 0, zeros.bytes());
    }
    if (is_refused(tried)) continue;
    inputs = std::move(tried);
    return;
  }
}

}  // namespace ingot::notation
