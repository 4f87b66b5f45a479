// Reductions and running totals.
#include <algorithm>

#include "import/onnx/ops/idioms.h"

namespace ingot::onnx {
namespace {

using Axes = std::vector<int>;
using Reduction = Value (*)(Value x, const Axes& axes);

template <ScalarOp op>
Value plain(Value x, const Axes& axes) {
  return axes.empty() ? x : reduce(op, x, axes);
}

constexpr Reduction kSum = plain<ScalarOp::reduce_sum>;

Value as_real(Value x) { return is_float(x.dtype()) ? x : cast(x, DType::f64); }

Value average(Value x, const Axes& axes) { return axes.empty() ? x : mean(x, axes); }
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
  std::ranges::sort(axes);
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

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", lower_arg_extreme<ScalarOp::reduce_max>},
      {"ArgMin", lower_arg_extreme<ScalarOp::reduce_min>},
      {"CumProd", lower_cumulative<ScalarOp::mul>},
      {"CumSum", lower_cumulative<ScalarOp::add>},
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
