#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "ingot/tensor.h"

namespace ingot {

struct NestedGraph;

// A setting of an ONNX node: numbers, text, or a tensor on the host. A single value is a list of one.
struct Attribute {
  Attribute() = default;
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  Attribute(Integer value) : integers{static_cast<std::int64_t>(value)} {}
  Attribute(double value) : reals{static_cast<float>(value)} {}
  Attribute(const char* value) : texts{value} {}
  Attribute(std::string value) : texts{std::move(value)} {}
  Attribute(Tensor value) : tensors{std::move(value)} {}
  Attribute(std::vector<std::int64_t> values) : integers(std::move(values)), is_list(true) {}
  Attribute(std::vector<float> values) : reals(std::move(values)), is_list(true) {}
  Attribute(std::vector<std::string> values) : texts(std::move(values)), is_list(true) {}

  // At most one of these has elements. Text may be any bytes.
  std::vector<std::int64_t> integers;
  std::vector<float> reals;
  std::vector<std::string> texts;
  std::vector<Tensor> tensors;
  std::shared_ptr<const NestedGraph> graph;  // From Network::nest.
  bool is_list = false;                      // Other readers of ONNX tell a list of one from a single value.
};

using Attributes = std::map<std::string, Attribute>;

}  // namespace ingot
