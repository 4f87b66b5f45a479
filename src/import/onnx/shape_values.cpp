#include "import/onnx/shape_values.h"

#include "base/error.h"
#include "ir/build.h"
#include "ir/evaluate.h"

namespace ingot::onnx {

Array constant_array(Value value, std::string_view what) {
  if (value.is_constant()) return evaluate_constant(value);
  throw NotConstant(value, fmt::format("{} must be known when the engine is built", what));
}

std::int64_t constant_size(Graph& graph, const Dim& size, std::string_view what) {
  if (size.is_constant()) return size.value();
  throw NotConstant(dim_scalar(graph, size),
                    fmt::format("{} is {}, but must be known when the engine is built", what, size));
}

Dims ShapeValues::dims_of(Value value, bool are_sizes) {
  if (std::optional<Dims> known = known_dims(value)) return *known;
  if (const auto found = read_.find(value); found != read_.end()) return found->second;
  constant_size(value.graph(), product(value.shape()), "the length of a shape");
  return read_[value] = read_dims(cast(value, DType::i64), are_sizes);
}

}  // namespace ingot::onnx
