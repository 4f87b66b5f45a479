// Looks ahead in an ONNX graph, at what will be done with a tensor.
#pragma once

#include <functional>
#include <unordered_map>
#include <variant>

#include "frontend/onnx/format/model.h"

namespace ingot::onnx {

class Readers {
 public:
  // Gives the elements of an initializer, if they are integers that no run can replace.
  using FindIntegers = std::function<std::optional<Sizes>(std::string_view)>;
  Readers(const GraphProto& graph, FindIntegers find_initializer);

  struct AllRows {};
  struct FirstRows {
    std::int64_t count;
  };
  struct AsOutput {  // Its rows become those of one of the graph's outputs, and nothing else reads them.
    std::size_t index;
  };
  std::variant<AllRows, FirstRows, AsOutput> rows_read(std::string_view name) const;

 private:
  std::optional<Sizes> integers(const NodeProto& node, std::size_t input, std::string_view attribute) const;
  bool keeps_rows(const NodeProto& node) const;
  std::optional<std::int64_t> rows_sliced(const NodeProto& node) const;

  FindIntegers find_initializer_;
  // What reads each tensor: a node as its first input, one of the graph's outputs, or anything more.
  std::unordered_map<std::string_view, std::variant<AllRows, const NodeProto*, AsOutput>> readers_;
  std::unordered_map<std::string_view, const TensorProto*> constants_;
};

}  // namespace ingot::onnx
