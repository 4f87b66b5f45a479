#include "frontend/onnx/shape_values.h"

#include <algorithm>
#include <utility>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "frontend/onnx/small_tensors.h"
#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/ops/map.h"
#include "ir/ops/views.h"

namespace ingot::onnx {
namespace {

// Reads back only the unknown parts of a shape that is put together from pieces.
class PartialReader {
 public:
  Value resolve(Value value) {
    Values unknown;
    if (!find_unknown(value, unknown)) return value;
    Values flat;
    for (const Value part : unknown) flat.push_back(reshape(cast(part, DType::i64), {product(part.shape())}));
    const Dims symbols = read_dims(concat(flat, 0));
    auto next = symbols.begin();
    for (const Value part : unknown) {
      const auto first = std::exchange(next, next + product(part.shape()).value());
      known_[part] = dim_tensor(value.graph(), Dims(first, next), values_of(part.shape()), part.dtype());
    }
    return rebuild(value);
  }

 private:
  // Whether `value` is made by concatenation; if so, appends the pieces that are not known.
  bool find_unknown(Value value, Values& unknown) {
    const Node& node = *value.node;
    const auto holds_dims = [](Value input) {
      return is_small(input) &&
             (input.dtype() == DType::i64 || input.dtype() == DType::i32 || input.dtype() == DType::boolean);
    };
    if (++visits_ > kMaxVisits || (!only_moves(node) && node.as<Map>() == nullptr)) return false;
    if (!std::ranges::all_of(node.inputs, holds_dims)) return false;
    bool is_pieced = node.as<Concat>() != nullptr;
    Values found;
    for (const Value input : node.inputs) {
      if (known_dims(input)) continue;
      if (find_unknown(input, found)) {
        is_pieced = true;
      } else {
        found.push_back(input);
      }
    }
    for (const Value part : found) {
      if (is_pieced && std::ranges::find(unknown, part) == unknown.end()) unknown.push_back(part);
    }
    return is_pieced;
  }

  Value rebuild(Value value) {
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    if (known_dims(value)) return value;
    Values inputs;
    for (const Value input : value.node->inputs) inputs.push_back(rebuild(input));
    return known_[value] = value.graph().add(value.node->op, inputs).front();
  }

  int visits_ = 0;
  std::unordered_map<Value, Value> known_;
};

}  // namespace

Array constant_array(Value value, std::string_view what) {
  if (value.is_constant()) return evaluate_constant(value);
  throw NotConstant(value, fmt::format("{} must be known when the engine is built", what));
}

std::int64_t constant_size(Graph& graph, const Dim& size, std::string_view what) {
  if (size.is_constant()) return size.value();
  // The bounds of a few slices make an expression of many lines, which helps no reader.
  constexpr std::size_t kLongestShown = 60;
  const std::string text = to_string(size);
  const std::string state = text.size() <= kLongestShown ? "is " + text : "depends on the inputs";
  throw NotConstant(dim_scalar(graph, size),
                    fmt::format("{} {}, but must be known when the engine is built", what, state));
}

Dims dims_in(Value value) {
  const std::int64_t limit = value.is_constant() ? limits::kListedSizes : limits::kComputedSizes;
  if (constant_size(value.graph(), product(value.shape()), "the length of a list of sizes") > limit) {
    fail(Code::bad_shape, "{} is too large to be a list of sizes; the limit is {}", value.type(), limit);
  }
  if (is_float(value.dtype())) value = cast_to_integer(value, DType::i64);
  if (std::optional<Dims> known = known_dims(value)) return *known;
  return read_dims(PartialReader().resolve(value));
}

Dims sizes_in(Value value) {
  Dims sizes = dims_in(value);
  for (Dim& size : sizes) {
    value.graph().require(is_at_most(0, size), "a size is {}, which is negative", {size});
    if (is_read_back(size)) size = max(size, 0);
  }
  return sizes;
}

bool is_read_back(const Dim& dim) {
  bool found = false;
  dim.for_each_symbol([&](const Symbol& symbol) { found = found || !symbol.is_size; });
  return found && !provably(is_at_most(0, dim));
}

}  // namespace ingot::onnx
