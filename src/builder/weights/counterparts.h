// Two exports of one graph. Exporters number nodes and tensors as they go, so a name may mean another in
// each.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "frontend/onnx/specialize.h"
#include "ingot/options.h"

namespace ingot::builder {

class Counterparts {
 public:
  // Fails unless their operators are the same. `name` is the second's, for the message.
  Counterparts(const onnx::Model& old, const onnx::Model& given, const std::string& name);

  // From the first model's names to the second's. A range without a counterpart is dropped.
  void rename(Options& options) const;

 private:
  using Names = std::map<std::string, std::string>;
  std::optional<std::string> find(const Names& names, const std::string& name) const;

  Names nodes_;
  Names tensors_;
};

}  // namespace ingot::builder
