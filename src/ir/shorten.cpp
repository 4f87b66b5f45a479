#include "ir/shorten.h"

#include <algorithm>

#include "ir/build.h"
#include "ir/ops/control.h"
#include "ir/ops/map.h"
#include "ir/ops/views.h"

namespace ingot {
namespace {

std::vector<SizeHint> hints_for(const Dim& size) {
  std::size_t profiles = 1;
  size.for_each_symbol([&](const Symbol& symbol) { profiles = std::max(profiles, symbol.hints.size()); });
  std::vector<SizeHint> hints;
  for (std::size_t profile = 0; profile < profiles; ++profile) {
    const auto at = [&](std::int64_t SizeHint::* bound) {
      return std::max<std::int64_t>(0, size.evaluate([&](const Symbol& symbol) {
        return symbol.hints[std::min(profile, symbol.hints.size() - 1)].*bound;
      }));
    };
    const std::int64_t opt = at(&SizeHint::opt);
    hints.push_back({std::min(at(&SizeHint::min), opt), opt, std::max(at(&SizeHint::max), opt)});
  }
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
