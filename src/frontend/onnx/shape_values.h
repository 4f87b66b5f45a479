// The values of small tensors, where an operator needs them as sizes or as constants.
#pragma once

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

// The elements as expressions. Those that only a run can tell are read back, and the others stay known.
Dims dims_in(Value value);
// The same, with the requirement that none is negative.
Dims sizes_in(Value value);
// Whether it comes from the elements of a tensor, and nothing is known of its sign.
bool is_read_back(const Dim& dim);

// A cast to an integer type. Exporters scale sizes in floats, as in floor(width * 0.5); the result is then
// an expression, which rounds as those floats do.
Value cast_to_integer(Value x, DType to);

}  // namespace ingot::onnx
