// What an ONNX name stands for. The graph has only tensors, so sequences and optionals end at the importer.
#pragma once

#include <functional>
#include <optional>

#include "ir/graph.h"

namespace ingot::onnx {

struct Sequence {
  // One tensor; or a stack of any number of tensors of one shape, along a new first axis.
  struct Part {
    Value value;
    bool is_stack = false;
  };
  DType dtype = DType::f32;
  std::vector<Part> parts;
};

// A tensor, a sequence, or neither: an empty optional. A full optional is just its content.
struct Item {
  Item() = default;
  Item(Value tensor) : tensor(tensor) {}                      // NOLINT(google-explicit-constructor)
  Item(Sequence sequence) : sequence(std::move(sequence)) {}  // NOLINT(google-explicit-constructor)

  Value tensor;
  std::optional<Sequence> sequence;

  bool is_empty() const { return !tensor && !sequence; }
  // The same structure, with each of its tensors replaced.
  Item mapped(const std::function<Value(Value)>& replace) const;
};

using Items = std::vector<Item>;

}  // namespace ingot::onnx
