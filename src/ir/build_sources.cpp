#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/math.h"
#include "ir/build.h"
#include "ir/fold.h"
#include "ir/ops/control.h"
#include "ir/ops/sources.h"
#include "ir/ops/views.h"

namespace ingot {

Value constant(Graph& graph, Array array, std::string initializer) {
  return graph.emit(Constant(std::move(array), std::move(initializer)), {});
}

Value scalar(Graph& graph, DType dtype, double value) {
  return constant(graph, Array::from_reals(dtype, {}, std::span(&value, 1)));
}

Value integer_scalar(Graph& graph, DType dtype, std::int64_t value) {
  return constant(graph, Array::from_integers(dtype, {}, std::span(&value, 1)));
}

Value full(Graph& graph, const Dims& shape, DType dtype, double value) {
  return broadcast_to(scalar(graph, dtype, value), shape);
}

Value dim_tensor(Graph& graph, Dims elements, Sizes shape, DType dtype) {
  INGOT_ASSERT(product(shape) == std::ssize(elements));
  if (all_constant(elements))
    return constant(graph, Array::from_integers(dtype, std::move(shape), values_of(elements)));
  return graph.emit(DimTensor(dtype, std::move(shape), std::move(elements)), {});
}

Value dim_vector(Graph& graph, Dims elements) {
  const Sizes shape{std::ssize(elements)};
  return dim_tensor(graph, std::move(elements), shape);
}

Value dim_scalar(Graph& graph, const Dim& element) { return dim_tensor(graph, {element}, {}); }

Value iota(Graph& graph, const Dim& count, DType dtype) {
  if (count == 1) return full(graph, {1}, dtype, 0);
  if (dtype != DType::i32 && dtype != DType::i64) return cast(iota(graph, count), dtype);
  return graph.emit(Iota(count, dtype), {});
}

Value coordinate(Graph& graph, const Dims& shape, int axis, DType dtype) {
  axis = normalize_axis(axis, static_cast<int>(shape.size()));
  Dims line(shape.size(), 1);
  line[axis] = shape[axis];
  return reshape(iota(graph, shape[axis], dtype), line);
}

Dims read_dims(Value value, bool are_sizes) {
  if (std::optional<Dims> known = known_dims(value)) return *known;
  Graph& graph = value.graph();
  const std::int64_t count = product(value.shape()).value();
  const Value source = reshape(cast(value, DType::i64), {count});
  if (const ReadDims* earlier = find_read_back(source)) return earlier->symbols;
  Dims symbols;
  for (std::int64_t i = 0; i < count; ++i)
    symbols.push_back(graph.symbols().declare("computed", {}, are_sizes));
  graph.add(std::make_shared<ReadDims>(symbols), {source});
  return symbols;
}

std::optional<double> uniform_value(Value value) {
  const auto* stored = producer<Constant>(ViewChain(value).root);
  if (stored == nullptr || stored->array.count() == 0 || stored->array.count() > kSmallTensor)
    return std::nullopt;
  const std::vector<double> elements = stored->array.reals();
  const double first = elements[0];
  if (!is_float(value.dtype()) && std::abs(first) >= 0x1p53) return std::nullopt;
  const auto is_first = [&](double element) {
    return element == first && std::signbit(element) == std::signbit(first);
  };
  return std::all_of(elements.begin() + 1, elements.end(), is_first) ? std::optional(first) : std::nullopt;
}

}  // namespace ingot
