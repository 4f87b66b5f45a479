// The values of small tensors, where an operator needs them as sizes or as constants.
#pragma once

#include <unordered_map>

#include "ingot/error.h"
#include "ir/graph.h"

namespace ingot::onnx {

// A rank, an axis or the like depends on `value`, which is not known while building. The import may
// succeed if the inputs behind it are fixed.
class NotConstant : public Error {
 public:
  NotConstant(Value value, const std::string& message) : Error(Code::unsupported, message), value(value) {}
  Value value;
};

// These throw NotConstant. `what` names the value in its message.
Array constant_array(Value value, std::string_view what);
std::int64_t constant_size(Graph& graph, const Dim& size, std::string_view what);

// The sizes held by the tensors of one graph.
class ShapeValues {
 public:
  // The elements as expressions. Those that only a run can tell are read back, once.
  Dims dims_of(Value value, bool are_sizes);

 private:
  std::unordered_map<Value, Dims> read_;
};

}  // namespace ingot::onnx
