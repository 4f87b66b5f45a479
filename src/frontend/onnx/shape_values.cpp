#include "frontend/onnx/shape_values.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/fold.h"
#include "ir/ops/map.h"
#include "ir/ops/views.h"

namespace ingot::onnx {
namespace {

// Shape computations are short. These walks do not remember what they have seen, so they must stop early.
constexpr int kMaxVisits = 256;

bool is_small(Value value) {
  return all_constant(value.shape()) && product(value.shape()).value() <= kSmallTensor;
}

bool only_moves(const Node& node) {
  return (node.as<View>() != nullptr || node.as<Concat>() != nullptr) && !node.op->varies();
}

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

// Two i64 tensors of one shape, whose elements are known.
struct Fraction {
  Value top;
  Value bottom;
};

// A short fraction so close to `value` that f32 arithmetic with it gives whole numbers where the fraction
// does.
std::optional<std::pair<std::int64_t, std::int64_t>> short_fraction(double value) {
  constexpr std::int64_t kLargestBottom = 4096;
  for (std::int64_t bottom = 1; bottom <= kLargestBottom && std::abs(value) < 0x1p24; ++bottom) {
    const double top = std::round(value * static_cast<double>(bottom));
    if (std::abs(top / static_cast<double>(bottom) - value) <= std::abs(value) * 0x1p-25) {
      return std::pair(static_cast<std::int64_t>(top), bottom);
    }
  }
  return std::nullopt;
}

Value rounded(const Fraction& x, Dim (*divide)(const Dim&, const Dim&)) {
  Dims quotients = dims_in(x.top);
  const Dims bottoms = dims_in(x.bottom);
  for (std::size_t i = 0; i < quotients.size(); ++i) quotients[i] = divide(quotients[i], bottoms[i]);
  return dim_tensor(x.top.graph(), quotients, values_of(x.top.shape()));
}

Fraction whole(Value x) { return {x, full(x.graph(), x.shape(), DType::i64, 1)}; }

std::optional<Fraction> constant_fraction(Value value) {
  Dims tops;
  Dims bottoms;
  for (const double element : evaluate_constant(value).reals()) {
    const auto fraction = short_fraction(element);
    if (!fraction) return std::nullopt;
    tops.emplace_back(fraction->first);
    bottoms.emplace_back(fraction->second);
  }
  const Sizes shape = values_of(value.shape());
  return Fraction{dim_tensor(value.graph(), tops, shape), dim_tensor(value.graph(), bottoms, shape)};
}

std::optional<Fraction> apply_to_fractions(ScalarOp op, const Fraction& a, const Fraction& b) {
  switch (op) {
    case ScalarOp::load:
    case ScalarOp::cast: return a;
    case ScalarOp::neg: return Fraction{-a.top, a.bottom};
    case ScalarOp::floor: return whole(rounded(a, floor_div));
    case ScalarOp::ceil: return whole(rounded(a, ceil_div));
    case ScalarOp::add: return Fraction{a.top * b.bottom + b.top * a.bottom, a.bottom * b.bottom};
    case ScalarOp::sub: return Fraction{a.top * b.bottom - b.top * a.bottom, a.bottom * b.bottom};
    case ScalarOp::mul: return Fraction{a.top * b.top, a.bottom * b.bottom};
    case ScalarOp::div: return Fraction{a.top * b.bottom, a.bottom * b.top};
    default: return std::nullopt;
  }
}

std::optional<Fraction> as_fraction(Value value, int& visits) {
  if (++visits > kMaxVisits || !is_small(value)) return std::nullopt;
  if (!is_float(value.dtype()))
    return known_dims(value) ? std::optional(whole(cast(value, DType::i64))) : std::nullopt;
  if (value.dtype() != arithmetic_type(value.dtype())) return std::nullopt;
  if (value.is_constant()) return constant_fraction(value);

  const Node& node = *value.node;
  const Map* map = node.as<Map>();
  // The builder's own Maps apply one instruction to all their inputs, in order.
  const bool is_one_step =
      map != nullptr && map->program.code.size() <= node.inputs.size() + 1 && !node.inputs.empty();
  if (!is_one_step && !only_moves(node)) return std::nullopt;
  Values tops;
  Values bottoms;
  for (const Value input : node.inputs) {
    const std::optional<Fraction> operand = as_fraction(input, visits);
    if (!operand || (is_one_step && input.shape() != value.shape())) return std::nullopt;
    tops.push_back(operand->top);
    bottoms.push_back(operand->bottom);
  }
  if (is_one_step) {
    return apply_to_fractions(map->program.code.back().op, {tops.front(), bottoms.front()},
                              {tops.back(), bottoms.back()});
  }
  return Fraction{node.graph->add(node.op, tops).front(), node.graph->add(node.op, bottoms).front()};
}

bool is_modest(const Dims& bottoms) {
  return std::ranges::all_of(
      bottoms, [](const Dim& bottom) { return std::abs(bottom.typical()) < INT32_MAX && bottom != 0; });
}

}  // namespace

Array constant_array(Value value, std::string_view what) {
  if (value.is_constant()) return evaluate_constant(value);
  throw NotConstant(value, fmt::format("{} must be known when the engine is built", what));
}

std::int64_t constant_size(Graph& graph, const Dim& size, std::string_view what) {
  if (size.is_constant()) return size.value();
  throw NotConstant(dim_scalar(graph, size),
                    fmt::format("{} is {}, but must be known when the engine is built", what, size));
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

Value cast_to_integer(Value x, DType to) {
  int visits = 0;
  const bool is_candidate = is_float(x.dtype()) && !x.is_constant();
  const std::optional<Fraction> fraction = is_candidate ? as_fraction(x, visits) : std::nullopt;
  if (!fraction || !is_modest(dims_in(fraction->bottom))) return cast(x, to);
  return cast(fraction->top / fraction->bottom, to);
}

}  // namespace ingot::onnx
