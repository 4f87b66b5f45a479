// Operators that make a tensor from attributes and sizes.
#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {
namespace {

Array constant_attribute(Call& call) {
  if (call.has("sparse_value")) return call.tensor("sparse_value");
  if (call.has("value_int")) return Array::from_integers(DType::i64, {}, Sizes{call.integer("value_int")});
  if (call.has("value_float"))
    return Array::from_reals(DType::f32, {}, std::vector{call.real("value_float")});
  if (call.has("value_ints")) {
    const Sizes values = call.integers("value_ints");
    return Array::from_integers(DType::i64, {std::ssize(values)}, values);
  }
  if (call.has("value_floats")) {
    const std::vector<double> values = call.reals("value_floats");
    return Array::from_reals(DType::f32, {std::ssize(values)}, values);
  }
  if (call.has("value_string") || call.has("value_strings"))
    fail(Code::unsupported, "strings are not supported");
  return call.tensor("value");
}

Results lower_constant_of_shape(Call& call) {
  const Dims shape = call.sizes(0);
  if (!call.has("value")) return full(call.graph(), shape, DType::f32, 0);
  return broadcast_to(as_scalar(constant(call.graph(), call.tensor("value"))), shape);
}

Results lower_range(Call& call) {
  Graph& graph = call.graph();
  const DType dtype = call.input(0).dtype();
  if (is_integer(dtype)) {
    const Dim start = call.dim(0);
    const Dim limit = call.dim(1);
    const Dim delta = call.dim(2);
    graph.require(1 - is_equal(delta, 0), "the step of a range is zero");
    const Value index = iota(graph, max(-floor_div(start - limit, delta), 0));
    const Value offset = delta == 1 ? index : index * dim_scalar(graph, delta);
    return cast(start == 0 ? offset : offset + dim_scalar(graph, start), dtype);
  }
  call.ignore("stash_type");
  const Value start = widen(as_scalar(call.input(0)));
  const Value delta = widen(as_scalar(call.input(2)));
  const Value steps = unary(ScalarOp::ceil, (widen(as_scalar(call.input(1))) - start) / delta);
  const Dim count = sizes_in(maximum(cast_to_integer(steps, DType::i64), 0)).front();
  return cast(start + cast(iota(graph, count), start.dtype()) * delta, dtype);
}

// How far above the main diagonal of the last two axes each element is.
Value diagonal_of(Value x) {
  return coordinate(x.graph(), x.shape(), x.rank() - 1) - coordinate(x.graph(), x.shape(), x.rank() - 2);
}

Results lower_eye_like(Call& call) {
  const Value x = call.input_of_rank(0, 2);
  const Value k = integer_scalar(call.graph(), DType::i64, call.integer("k", 0));
  return cast(equal(diagonal_of(x), k), call.dtype("dtype", x.dtype()));
}

Results lower_trilu(Call& call) {
  const Value x = call.input_of_min_rank(0, 2);
  const Value k = call.has_input(1) ? as_scalar(call.input(1)) : scalar(call.graph(), DType::i64, 0);
  const Value reach = dim_scalar(call.graph(), x.dim(-2) + x.dim(-1));
  const DType position = provably(is_at_most(x.dim(-2) + x.dim(-1), INT32_MAX / 2)) ? DType::i32 : DType::i64;
  const Value column = coordinate(call.graph(), x.shape(), -1, position);
  // Where the diagonal crosses each row.
  const Value edge = coordinate(call.graph(), x.shape(), -2, position) +
                     cast(clamp(cast(k, DType::i64), 0 - reach, reach), position);
  return where(call.flag("upper", true) ? less_equal(edge, column) : less_equal(column, edge), x, 0);
}

Results lower_one_hot(Call& call) {
  const Value indices = cast(call.input(0), DType::i64);
  const Dim depth = sizes_in(as_scalar(cast(call.input(1), DType::i64))).front();
  const Value values = reshape(call.input(2), {2});
  const int rank = indices.rank() + 1;
  const int axis = call.axis(rank, -1);
  const Value is_hot =
      equal(unsqueeze(wrap_negative(indices, depth), axis), align_at(iota(call.graph(), depth), axis, rank));
  return select(is_hot, pick(values, 0, 1), pick(values, 0, 0));
}

}  // namespace

Operators constant_operators() {
  return {
      {"Constant", [](Call& call) -> Results { return constant(call.graph(), constant_attribute(call)); }},
      {"ConstantOfShape", lower_constant_of_shape},
      {"EyeLike", lower_eye_like},
      {"OneHot", lower_one_hot},
      {"Range", lower_range},
      {"Trilu", lower_trilu},
  };
}

}  // namespace ingot::onnx
