// Reductions and running totals.
#include <algorithm>

#include "frontend/onnx/ops/idioms.h"
#include "ir/nested.h"

namespace ingot::onnx {
namespace {

using Axes = std::vector<int>;
using Reduction = Value (*)(Value x, const Axes& axes);

template <ScalarOp op>
Value plain(Value x, const Axes& axes) {
  return reduce(op, x, axes);
}

constexpr Reduction kSum = plain<ScalarOp::reduce_sum>;

Value as_real(Value x) { return is_float(x.dtype()) ? x : cast(x, DType::f64); }

Value average(Value x, const Axes& axes) { return mean(x, axes); }
Value sum_of_magnitudes(Value x, const Axes& axes) { return kSum(unary(ScalarOp::abs, x), axes); }
Value sum_of_squares(Value x, const Axes& axes) { return kSum(square(x), axes); }
Value length(Value x, const Axes& axes) { return unary(ScalarOp::sqrt, sum_of_squares(as_real(x), axes)); }
Value log_of_sum(Value x, const Axes& axes) { return unary(ScalarOp::log, kSum(as_real(x), axes)); }

Value log_sum_exp(Value x, const Axes& axes) {
  x = as_real(x);
  const Value largest = plain<ScalarOp::reduce_max>(x, axes);
  const Value shift = where(equal(unary(ScalarOp::abs, largest), kInfinity), 0, largest);
  return log_of_sum(unary(ScalarOp::exp, x - shift), axes) + shift;
}

Value drop_axes(Call& call, Value x, const Axes& axes) {
  if (call.flag("keepdims", true)) return x;
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::find(axes, axis) == axes.end()) shape.push_back(x.dim(axis));
  }
  return reshape(x, std::move(shape));
}

Value reduce_over_axes(Call& call, Reduction reduction) {
  const Value x = call.input(0);
  Axes axes = normalize_axes(call.has_input(1) ? call.constant_integers(1) : call.integers("axes"), x.rank());
  if (!call.flag("noop_with_empty_axes") && axes.empty()) axes = axis_range(0, x.rank());

  return drop_axes(call, cast(reduction(widen(x), axes), x.dtype()), axes);
}

template <Reduction reduction>
Results lower_reduce(Call& call) {
  return reduce_over_axes(call, reduction);
}

template <ScalarOp op>
Results lower_arg_extreme(Call& call) {
  const Value x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  Value is_extreme = equal(x, reduce(op, x, {axis}));
  if (is_float(x.dtype())) is_extreme = is_extreme | is_nan(x);
  return drop_axes(call, first_true(is_extreme, axis, call.flag("select_last_index")), {axis});
}

template <ScalarOp op>
Results lower_cumulative(Call& call) {
  Value x = call.input(0);
  const int axis = normalize_axis(call.constant_integer(1), x.rank());
  const bool reverse = call.flag("reverse");
  if (reverse) x = flip(x, axis);
  if (call.flag("exclusive")) x = pad_axis(x, axis, 1, -1, scalar_like(x, op == ScalarOp::mul ? 1 : 0));
  x = scan(op, x, axis);
  return reverse ? flip(x, axis) : x;
}

// Each pass doubles the span that an element covers. A plain running sum of exponentials would underflow
// wherever the early elements are far below the later ones.
Results lower_log_cum_sum_exp(Call& call) {
  const Value x = widen(call.input(0));
  Graph& graph = call.graph();
  const int axis = call.axis(x.rank(), 0);
  Dim passes;
  for (int bit = 0; bit < 31; ++bit) passes = passes + is_less(1 << bit, x.dim(axis));
  const Value position = align_at(positions(graph, x.dim(axis)), axis, x.rank());

  LoopBuilder loop(graph, passes);
  const Value own = loop.carry(x);
  const Value span = binary(ScalarOp::shift_left, scalar(loop.body(), position.dtype(), 1),
                            size_as(loop.body(), loop.iteration(), position.dtype()));
  const Value source = loop.capture(position) - span;
  const Value earlier =
      where(less(source, 0), -kInfinity, take_along(own, axis, broadcast_to(source, own.shape())));
  const Value gap = where(equal(own, earlier), 0, unary(ScalarOp::abs, own - earlier));
  const Value both = maximum(own, earlier) + unary(ScalarOp::log1p, unary(ScalarOp::exp, -gap));
  return cast(loop.finish({both}, {}).front(), call.input(0).dtype());
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", lower_arg_extreme<ScalarOp::reduce_max>},
      {"ArgMin", lower_arg_extreme<ScalarOp::reduce_min>},
      {"CumProd", lower_cumulative<ScalarOp::mul>},
      {"CumSum", lower_cumulative<ScalarOp::add>},
      {"LogCumSumExp", lower_log_cum_sum_exp},
      {"ReduceL1", lower_reduce<sum_of_magnitudes>},
      {"ReduceL2", lower_reduce<length>},
      {"ReduceLogSum", lower_reduce<log_of_sum>},
      {"ReduceLogSumExp", lower_reduce<log_sum_exp>},
      {"ReduceMax", lower_reduce<plain<ScalarOp::reduce_max>>},
      {"ReduceMean", lower_reduce<average>},
      {"ReduceMin", lower_reduce<plain<ScalarOp::reduce_min>>},
      {"ReduceProd", lower_reduce<plain<ScalarOp::reduce_prod>>},
      {"ReduceSum", lower_reduce<kSum>},
      {"ReduceSumSquare", lower_reduce<sum_of_squares>},
  };
}

}  // namespace ingot::onnx
