#include "frontend/onnx/ops/idioms.h"

#include <algorithm>
#include <numeric>

#include "ir/ops/ordered.h"

#include "ir/evaluate.h"
#include "ir/ops/views.h"

namespace ingot::onnx {

Value widen(Value x) { return cast(x, arithmetic_type(x.dtype())); }
Value to_float(Value x) { return cast(x, x.dtype() == DType::f64 ? DType::f64 : DType::f32); }
Value is_nan(Value x) { return ~equal(x, x); }
Value square(Value x) { return x * x; }

Value softplus(Value x) {
  return maximum(x, 0) + unary(ScalarOp::log1p, unary(ScalarOp::exp, -unary(ScalarOp::abs, x)));
}

Value log_softmax(Value x, int axis) {
  const Value wide = widen(x);
  const Value shifted = wide - reduce(ScalarOp::reduce_max, wide, {axis});
  // The largest element's own 1 stays out of the sum, which would round a confident row's loss to zero.
  const Value is_largest = equal(shifted, 0);
  const Value ties = reduce(ScalarOp::reduce_sum, cast(is_largest, wide.dtype()), {axis}) - 1;
  const Value rest =
      reduce(ScalarOp::reduce_sum, where(is_largest, 0, unary(ScalarOp::exp, shifted)), {axis});
  return cast(shifted - unary(ScalarOp::log1p, rest + ties), x.dtype());
}

Value modulo(Value a, Value b) {
  const Value remainder = binary(ScalarOp::rem, a, b);
  if (!is_float(a.dtype()) && !is_signed(a.dtype())) return remainder;
  const Value signs_differ = binary(ScalarOp::bit_xor, less(remainder, 0), less(b, 0));
  return where(signs_differ & ~equal(remainder, 0), remainder + b, remainder);
}

Value size_as(Graph& graph, const Dim& size, DType dtype) { return cast(dim_scalar(graph, size), dtype); }

Value as_scalar(Value x) { return reshape(x, {}); }

std::vector<int> axis_range(int first, int last) {
  std::vector<int> axes(std::max(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::vector<int> normalize_axes(const Sizes& axes, int rank) {
  std::vector<int> normalized;
  for (const std::int64_t axis : axes) {
    const int position = normalize_axis(axis, rank);
    if (std::ranges::find(normalized, position) != normalized.end()) {
      fail(Code::bad_model, "the axes {} name one axis twice", bracketed(axes));
    }
    normalized.push_back(position);
  }
  return normalized;
}

Dims sizes_of(Value x, int first, int last) {
  INGOT_ASSERT(0 <= first && first <= last && last <= x.rank());
  return {x.shape().begin() + first, x.shape().begin() + last};
}

Dims joined(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Value merge_axes(Value x, int first, int last) {
  const Dims leading = joined(sizes_of(x, 0, first), {product(sizes_of(x, first, last))});
  return reshape(x, joined(leading, sizes_of(x, last, x.rank())));
}

Value split_axis(Value x, int axis, const Dims& sizes) {
  return reshape(x, joined(joined(sizes_of(x, 0, axis), sizes), sizes_of(x, axis + 1, x.rank())));
}

Value align_at(Value x, int axis, int rank) {
  if (axis < 0 || axis + x.rank() > rank) {
    fail(Code::bad_shape, "{} does not fit at axis {} of a tensor with {} axes", x.type(), axis, rank);
  }
  Dims shape = joined(Dims(axis, 1), x.shape());
  shape.resize(rank, 1);
  return reshape(x, std::move(shape));
}

Value pick(Value x, int axis, const Dim& index) { return squeeze(slice(x, axis, index, 1), axis); }

Value flip(Value x, int axis) { return slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1); }

Value stack(const Values& parts, int axis) {
  Values expanded;
  for (const Value part : parts) expanded.push_back(unsqueeze(part, axis));
  return concat(std::move(expanded), axis);
}

Values split(Value x, int axis, const Dims& sizes) {
  Dim total;
  for (const Dim& size : sizes) {
    x.graph().require(is_at_most(0, size), "a part would have {} elements", {size});
    total = total + size;
  }
  x.graph().require(is_equal(total, x.dim(axis)), "the parts have {} elements in all, but the axis has {}",
                    {total, x.dim(axis)});
  Values parts;
  Dim start;
  for (const Dim& size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start = start + size;
  }
  return parts;
}

Value repeat_each(Value x, int axis, const Dim& times) {
  const Value expanded = unsqueeze(x, axis + 1);
  Dims shape = expanded.shape();
  shape[axis + 1] = times;
  return merge_axes(broadcast_to(expanded, shape), axis, axis + 2);
}

Value positions(Graph& graph, const Dim& count) {
  const Dim fits = is_at_most(count, INT32_MAX);
  if (fits == 0) return iota(graph, count, DType::i64);
  graph.require(fits, "a dynamic axis of {} elements is too long for this operator", {count});
  return iota(graph, count, DType::i32);
}

Value wrap_negative(Value index, const Dim& size) {
  if (!is_integer(index.dtype())) fail(Code::bad_type, "indices must be integers, not {}", index.dtype());
  return where(less(index, 0), index + size_as(index.graph(), size, index.dtype()), index);
}

namespace {

// What is known while building is checked as sizes are, so that it still folds.
Dims known_extremes(Value index) {
  const ViewChain chain(index);
  if (!index.is_constant()) return known_dims(index).value_or(Dims());
  const Sizes all = evaluate_constant(chain.takes_part() ? index : chain.root).integers();
  return all.empty() ? Dims() : Dims{std::ranges::min(all), std::ranges::max(all)};
}

Value within(Value index, const Dim& first, const Dim& size,
             const std::string& message = "index {} is outside an axis of {} elements") {
  if (!is_integer(index.dtype())) fail(Code::bad_type, "indices must be integers, not {}", index.dtype());
  if (index.dtype() != DType::i32) index = cast(index, DType::i64);
  if (product(index.shape()) == 0) return index;
  const Dims known = known_extremes(index);
  for (const Dim& value : known)
    index.graph().require(is_at_most(first, value) * is_less(value, size), message, {value, size});
  return known.empty() ? checked(index, first, size, message) : index;
}

}  // namespace

Value checked_index(Value index, const Dim& size) { return wrap_negative(within(index, -size, size), size); }

Value checked_id(Value index, const Dim& size) { return within(index, 0, size); }

Value checked_length(Value length, const Dim& most) {
  return within(length, 0, most + 1, "a sequence has the length {}, which is negative or not below {}");
}

Value is_inside(Value index, const Dim& size) {
  return greater_equal(index, 0) & less(index, size_as(index.graph(), size, index.dtype()));
}

std::vector<AxisIndex> same_axes(int rank) {
  const std::vector<int> axes = axis_range(0, rank);
  return {axes.begin(), axes.end()};
}

Value take(Value x, int axis, Value indices) {
  const Dims shape = joined(joined(sizes_of(x, 0, axis), indices.shape()), sizes_of(x, axis + 1, x.rank()));
  std::vector<AxisIndex> sources = same_axes(x.rank());
  sources[axis] = align_at(indices, axis, static_cast<int>(shape.size()));
  for (int later = axis + 1; later < x.rank(); ++later) sources[later] = later + indices.rank() - 1;
  return gather(x, sources, shape);
}

Value look_up(Value table, Value ids) { return take(table, 0, checked_id(ids, table.dim(0))); }

Value take_along(Value x, int axis, Value indices) {
  if (indices.rank() != x.rank()) fail(Code::bad_shape, "{} cannot index {}", indices.type(), x.type());
  std::vector<AxisIndex> sources = same_axes(x.rank());
  for (int other = 0; other < x.rank(); ++other) {
    if (x.dim(other) != indices.dim(other)) sources[other] = coordinate(x.graph(), indices.shape(), other);
  }
  sources[axis] = indices;
  return gather(x, sources, indices.shape());
}

Value pad(Value x, const Dims& before, const Dims& after, Value fill) {
  Graph& graph = x.graph();
  Dims shape = x.shape();
  std::vector<AxisIndex> sources = same_axes(x.rank());
  Value inside;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    shape[axis] = before[axis] + x.dim(axis) + after[axis];
    graph.require(is_at_most(0, shape[axis]), "padding leaves an axis with {} elements", {shape[axis]});
    const Value position = positions(graph, shape[axis]);
    const Value index = align_at(position - size_as(graph, before[axis], position.dtype()), axis, x.rank());
    sources[axis] = index;
    inside = inside ? inside & is_inside(index, x.dim(axis)) : is_inside(index, x.dim(axis));
  }
  if (!inside) return x;
  const Value padded = gather(x, sources, shape);
  return !fill || uniform_value(fill) == 0.0 ? padded : select(inside, padded, fill);
}

Value pad_axis(Value x, int axis, const Dim& before, const Dim& after, Value fill) {
  Dims all_before(x.rank());
  Dims all_after(x.rank());
  all_before[axis] = before;
  all_after[axis] = after;
  return pad(x, all_before, all_after, fill);
}

Value first_true(Value condition, int axis, bool from_end) {
  Graph& graph = condition.graph();
  const Value position = align_at(positions(graph, condition.dim(axis)), axis, condition.rank());
  const Value last = size_as(graph, condition.dim(axis) - 1, position.dtype());
  const Value found = from_end ? reduce(ScalarOp::reduce_max, where(condition, position, 0), {axis})
                               : reduce(ScalarOp::reduce_min, where(condition, position, last), {axis});
  return cast(found, DType::i64);
}

Value true_positions(Value mask) {
  const DType counter = provably(is_at_most(mask.dim(0), INT32_MAX)) ? DType::i32 : DType::i64;
  const Value count = cast(reduce(ScalarOp::reduce_sum, cast(mask, counter), {0}), DType::i64);
  return mask.graph().emit(TruePositions(read_dims(count, true).front()), {mask});
}

Values unravel(Value position, const Dims& shape) {
  Values coordinates(shape.size());
  for (std::size_t axis = shape.size() - 1; axis > 0; --axis) {
    const Value size = dim_scalar(position.graph(), shape[axis]);
    coordinates[axis] = binary(ScalarOp::rem, position, size);
    position = position / size;
  }
  coordinates[0] = position;
  return coordinates;
}

}  // namespace ingot::onnx
