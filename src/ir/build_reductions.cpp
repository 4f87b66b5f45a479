#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "ir/build.h"
#include "ir/ops/composites.h"
#include "ir/ops/map.h"
#include "ir/ops/ordered.h"
#include "shape/layout.h"

namespace ingot {
namespace {

Dims leading(Value x, int trailing) { return {x.shape().begin(), x.shape().end() - trailing}; }

// Runs an operation on [rows, length], where the rows lie along `axis`.
template <class T>
Value along_axis(T op, Value x, int axis) {
  const Value moved = move_axis(widened(x), axis, -1);
  const Value rows = reshape(moved, {product(leading(moved, 1)), moved.dim(-1)});
  const Value result = x.graph().emit(std::move(op), {rows});
  Dims shape = moved.shape();
  shape.back() = result.dim(1);
  return move_axis(reshape(result, shape), -1, axis);
}

Value with_batch(Value x, Dims batch) {
  batch.insert(batch.end(), x.shape().end() - 2, x.shape().end());
  return broadcast_to(x, batch);
}

void expect_same_type(std::string_view what, Value a, Value b) {
  if (a.dtype() != b.dtype())
    fail(Code::bad_type, "the operands of {} must have one type, but are {} and {}", what, a.dtype(),
         b.dtype());
}

// No type holds their sum, so each is divided first. The result is truncated, as their sum's quotient would
// be.
Value mean_of_long_integers(Value x, const std::vector<int>& axes, Value count) {
  const Value remainders = reduce(ScalarOp::reduce_sum, binary(ScalarOp::rem, x, count), axes);
  const Value whole = reduce(ScalarOp::reduce_sum, x / count, axes) + remainders / count;
  const Value rest = binary(ScalarOp::rem, remainders, count);
  return whole - cast(greater(whole, 0) & less(rest, 0), x.dtype()) +
         cast(less(whole, 0) & greater(rest, 0), x.dtype());
}

}  // namespace

Value reduce(ScalarOp op, Value x, std::vector<int> axes) {
  for (int& axis : axes) axis = normalize_axis(axis, x.rank());
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  std::erase_if(axes, [&](int axis) { return x.dim(axis) == 1; });
  if (axes.empty()) return x;

  Program program = Program::copy(x.dtype());
  const int total = program.append({op, arithmetic_type(x.dtype()), {0}});
  Map map(x.shape(), Region(std::move(program), {{total, x.dtype(), true}}));
  map.reduced_axes = std::move(axes);
  return x.graph().emit(std::move(map), {x});
}

Value mean(Value x, std::vector<int> axes) {
  Dim count = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto names_it = [&](int given) { return normalize_axis(given, x.rank()) == axis; };
    if (std::ranges::any_of(axes, names_it)) count = count * x.dim(axis);
  }
  const Value terms = is_float(x.dtype()) ? widened(x) : x.dtype() == DType::u64 ? x : cast(x, DType::i64);
  const Value divisor = cast(dim_scalar(x.graph(), count), terms.dtype());
  if (is_integer(x.dtype()) && bit_width(x.dtype()) == 64) return mean_of_long_integers(x, axes, divisor);
  return cast(reduce(ScalarOp::reduce_sum, terms, std::move(axes)) / divisor, x.dtype());
}

Value softmax(Value x, int axis) {
  if (!is_float(x.dtype())) fail(Code::bad_type, "softmax is not defined for {}", x.dtype());
  return x.graph().emit(Softmax(normalize_axis(axis, x.rank())), {x});
}

Value matmul(Value a, Value b) {
  expect_same_type("a matrix product", a, b);
  if (const DType wide = sum_type(a.dtype()); wide != a.dtype())
    return cast(matmul(cast(a, wide), cast(b, wide)), a.dtype());
  if (a.rank() == 0 || b.rank() == 0) fail(Code::bad_shape, "a matrix product cannot take a scalar");
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, 0), b), b.rank() == 1 ? -1 : -2);
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);

  const std::string what =
      fmt::format("the inner axis of the product {} x {}", bracketed(a.shape()), bracketed(b.shape()));
  if (b.dim(-2).is_constant()) a = expect_size(a, -1, b.dim(-2), what);
  b = expect_size(b, -2, a.dim(-1), what);

  Graph& graph = a.graph();
  Dims shape = broadcast_shapes(graph, leading(a, 2), leading(b, 2));
  if (product(leading(b, 2)) != 1) return graph.emit(MatMul(), {with_batch(a, shape), with_batch(b, shape)});

  const Value rows = reshape(a, {product(leading(a, 1)), a.dim(-1)});
  shape.insert(shape.end(), {a.dim(-2), b.dim(-1)});
  return reshape(graph.emit(MatMul(), {rows, reshape(b, {b.dim(-2), b.dim(-1)})}), shape);
}

Value conv(Value x, Value weights, Window window, std::int64_t groups) {
  expect_same_type("a convolution", x, weights);
  if (const DType wide = sum_type(x.dtype()); wide != x.dtype())
    return cast(conv(cast(x, wide), cast(weights, wide), std::move(window), groups), x.dtype());
  if (x.rank() != window.rank() + 2 || weights.rank() != x.rank() || groups < 1) {
    fail(Code::bad_shape, "{} cannot be convolved with {} in {} groups", x.type(), weights.type(), groups);
  }
  Graph& graph = x.graph();
  x = expect_size(x, 1, weights.dim(1) * groups, "the channel axis of a convolution's input");
  graph.require(is_multiple(weights.dim(0), groups), "{} filters do not divide into {} groups",
                {weights.dim(0), groups});
  for (int i = 0; i < window.rank(); ++i) {
    if (window.size[i] < 1 || window.stride[i] < 1 || window.dilation[i] < 1) {
      fail(Code::bad_model, "a convolution cannot have {}", to_string(window));
    }
    weights = expect_size(weights, 2 + i, window.size[i], "an axis of a convolution's filter");
    graph.require(is_at_most(0, window.output_size(i, x.dim(2 + i))),
                  "a convolution's input of size {} is too small for its filter", {x.dim(2 + i)});
  }
  return graph.emit(Conv(std::move(window), groups), {x, weights});
}

Value scan(ScalarOp combine, Value x, int axis) {
  const std::span<const Dim> shape = x.shape();
  axis = normalize_axis(axis, x.rank());
  const Value matrices =
      reshape(widened(x), {product(shape.first(axis)), shape[axis], product(shape.subspan(axis + 1))});
  return cast(reshape(x.graph().emit(Scan(combine), {matrices}), x.shape()), x.dtype());
}

Value argsort(Value x, int axis, bool descending) { return along_axis(Sort(descending), x, axis); }

Value top_k(Value x, int axis, const Dim& count, bool descending) {
  return along_axis(TopK(count, descending), x, axis);
}

}  // namespace ingot
