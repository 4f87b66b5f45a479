#include "ir/shorten.h"

#include "ir/build.h"
#include "ir/ops/control.h"
#include "ir/ops/map.h"
#include "ir/ops/views.h"
#include "shape/hints.h"

namespace ingot {
namespace {

std::vector<SizeHint> hints_for(const Dim& size) {
  std::vector<SizeHint> hints(count_profiles(size));
  for (std::size_t profile = 0; profile < hints.size(); ++profile) hints[profile] = hint_of(size, profile);
  return hints;
}

Dim symbol_for(Graph& graph, const Dim& size) {
  const Value source = dim_vector(graph, {size});
  if (const ReadDims* earlier = find_read_back(source)) return earlier->symbols.front();
  Dim symbol = graph.symbols().declare("computed", hints_for(size));
  graph.add(std::make_shared<ReadDims>(Dims{symbol}), {source});
  return symbol;
}

}  // namespace

bool has_long_view_chain(Value value) { return ViewChain(value).views.size() >= kLongestViewChain; }
bool is_long(const Dim& size) { return size.length() > kLongestSizeExpression; }

Value shortened(Value value) {
  Graph& graph = value.graph();
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (is_long(value.dim(axis))) value = slice(value, axis, 0, symbol_for(graph, value.dim(axis)));
  }
  if (!has_long_view_chain(value)) return value;
  return graph.emit(Map(value.shape(), Program::copy(value.dtype()), value.dtype()), {value});
}

}  // namespace ingot
