// Small tensors are computed as the graph is built: constants as numbers, and shapes as expressions.
#include <algorithm>

#include "base/dtype.h"
#include "base/math.h"
#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/fold.h"
#include "ir/ops/map.h"
#include "ir/ops/sources.h"
#include "ir/ops/views.h"
#include "ir/scalar.h"
#include "ir/shorten.h"

namespace ingot {
namespace {

// A gather's table is broadcast over its result, so an input may be this much larger than a result.
constexpr std::int64_t kLargestInput = kSmallTensor * kSmallTensor;

bool holds_dims(DType type) { return type == DType::i64 || type == DType::i32 || type == DType::boolean; }

Array positions(const Sizes& shape, std::int64_t first) {
  Array array = Array::allocate(DType::i64, shape);
  for (std::int64_t i = 0; i < array.count(); ++i) array.as<std::int64_t>()[i] = first + i;
  return array;
}

// Runs an operation that only moves elements on their positions, and looks those up.
Dims rearrange(const Node& node, const std::vector<Dims>& inputs) {
  Dims all;
  Arrays numbered;
  for (size_t i = 0; i < inputs.size(); ++i) {
    numbered.push_back(positions(values_of(node.inputs[i].shape()), std::ssize(all)));
    all.insert(all.end(), inputs[i].begin(), inputs[i].end());
  }
  std::vector<std::int64_t> no_symbols;
  Dims result;
  for (const std::int64_t position : node.op->evaluate({node, numbered, no_symbols})[0].integers()) {
    result.push_back(all[position]);
  }
  return result;
}

Dim magnitude(const Dim& x) { return max(x, -x); }

Dim truncating_div(const Dim& a, const Dim& b) {
  const Dim sign = (1 - 2 * is_less(a, 0)) * (1 - 2 * is_less(b, 0));
  return sign * floor_div(magnitude(a), magnitude(b));
}

std::optional<Dim> apply_to_dims(ScalarOp op, DType type, const Dims& x) {
  const bool logical = type == DType::boolean;
  switch (op) {
    case ScalarOp::cast: return logical ? 1 - is_equal(x[0], 0) : x[0];
    case ScalarOp::neg: return -x[0];
    case ScalarOp::abs: return magnitude(x[0]);
    case ScalarOp::bit_not: return (logical ? 1 : -1) - x[0];
    case ScalarOp::add: return x[0] + x[1];
    case ScalarOp::sub: return x[0] - x[1];
    case ScalarOp::mul: return x[0] * x[1];
    case ScalarOp::div: return truncating_div(x[0], x[1]);
    case ScalarOp::rem: return (x[0] - truncating_div(x[0], x[1]) * x[1]) * (1 - is_equal(x[1], 0));
    case ScalarOp::min: return min(x[0], x[1]);
    case ScalarOp::max: return max(x[0], x[1]);
    case ScalarOp::equal: return is_equal(x[0], x[1]);
    case ScalarOp::less: return is_less(x[0], x[1]);
    case ScalarOp::less_equal: return is_at_most(x[0], x[1]);
    case ScalarOp::select: return select(x[0], x[1], x[2]);
    default: break;
  }
  if (logical && op == ScalarOp::bit_and) return x[0] * x[1];
  if (logical && op == ScalarOp::bit_or) return either(x[0], x[1]);
  if (logical && op == ScalarOp::bit_xor) return x[0] + x[1] - 2 * x[0] * x[1];
  return std::nullopt;
}

std::optional<Dim> load_dim(const Dims& elements, const Dims& input_shape, std::int64_t point,
                            const Dims& indices) {
  std::int64_t position = point;
  for (size_t k = 0; k < indices.size(); ++k) {
    if (!indices[k].is_constant()) return std::nullopt;
    const std::int64_t size = input_shape[input_shape.size() - indices.size() + k].value();
    if (indices[k].value() < 0 || indices[k].value() >= size) return 0;
    position = position * size + indices[k].value();
  }
  return elements[position];
}

std::optional<Dims> run_on_dims(const Node& node, const Map& map, const std::vector<Dims>& inputs) {
  if (!all_constant(map.shape) || product(map.shape).value() > kSmallTensor) return std::nullopt;
  const std::int64_t count = product(map.shape).value();
  const bool reduces_all = map.one_per_row() && product(node.types[0].shape) == 1 && count > 0;
  if (!map.reduced_axes.empty() && !reduces_all) return std::nullopt;

  std::vector<Dims> columns;
  for (const Instruction& at : map.program.code) {
    if (!holds_dims(at.type)) return std::nullopt;
    Dims column;
    for (std::int64_t point = 0; point < count; ++point) {
      Dims arguments;
      for (const int argument : at.args) arguments.push_back(columns[argument][point]);
      std::optional<Dim> value;
      if (at.op == ScalarOp::load) {
        value = load_dim(inputs[at.input], node.inputs[at.input].shape(), point, arguments);
      } else if (at.op == ScalarOp::literal) {
        value = at.integer;
      } else if (is_reduction(at.op)) {
        value = point == 0 ? arguments[0]
                           : apply_to_dims(combiner_of(at.op), at.type, {column.back(), arguments[0]});
      } else {
        value = apply_to_dims(at.op, at.type, arguments);
      }
      if (!value) return std::nullopt;
      column.push_back(*value);
    }
    if (is_reduction(at.op)) column.assign(count, Dim(column.back()));
    columns.push_back(std::move(column));
  }
  return reduces_all ? Dims{columns.back().back()} : columns.back();
}

Value fold_dims(const Node& node) {
  const auto* map = node.as<Map>();
  const bool moves = (node.as<View>() != nullptr || node.as<Concat>() != nullptr) && !node.op->varies();
  const auto from_shapes = [](Value input) { return producer<DimTensor>(ViewChain(input).root) != nullptr; };
  if ((map == nullptr && !moves) || !holds_dims(node.types[0].dtype)) return {};
  if (std::none_of(node.inputs.begin(), node.inputs.end(), from_shapes)) return {};

  std::vector<Dims> inputs;
  for (const Value input : node.inputs) {
    if (!all_constant(input.shape()) || product(input.shape()).value() > kLargestInput) return {};
    std::optional<Dims> known = known_dims(input);
    if (!known) return {};
    inputs.push_back(std::move(*known));
  }
  const std::optional<Dims> result = moves ? rearrange(node, inputs) : run_on_dims(node, *map, inputs);
  if (!result || (!moves && std::ranges::any_of(*result, is_long))) return {};
  return dim_tensor(*node.graph, *result, values_of(node.types[0].shape), node.types[0].dtype);
}

}  // namespace

Value fold_small_tensor(const Node& node) {
  if (!all_constant(node.types[0].shape)) return {};
  const std::int64_t count = product(node.types[0].shape).value();
  if (count > kSmallTensor || count < 0) return {};
  if (!node.constant) return fold_dims(node);
  // Arithmetic on indices is cheaper for a kernel than a table of its results.
  if (node.generated && count > 1) return {};

  const Array result = evaluate_constant(node.output());
  // A view would keep its whole source alive.
  const Array owned = Array::allocate(result.dtype, result.shape);
  copy_elements(result, owned);
  return constant(*node.graph, owned);
}

std::optional<Dims> known_dims(Value value) {
  if (is_float(value.dtype()) || !all_constant(value.shape())) return std::nullopt;
  if (product(value.shape()) == 0) return Dims{};
  if (value.is_constant()) return to_dims(evaluate_constant(value).integers());
  const ViewChain chain(value);
  const auto* source = producer<DimTensor>(chain.root);
  if (source == nullptr) return std::nullopt;
  Dims elements = source->elements;
  for (const Node* view : chain.views) {
    if (view->op->varies() || !all_constant(view->types[0].shape)) return std::nullopt;
    elements = rearrange(*view, {elements});
  }
  return elements;
}

}  // namespace ingot
