// Short compositions of ir/build.h that several families of operators use.
#pragma once

#include <limits>

#include "frontend/onnx/operators.h"

namespace ingot::onnx {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// ---- Elements

// In the type that arithmetic on it is done in; and in a float type, f32 unless it is f64.
Value widen(Value x);
Value to_float(Value x);
Value is_nan(Value x);
Value square(Value x);
Value softplus(Value x);
Value log_softmax(Value x, int axis);
// With the sign of the divisor.
Value modulo(Value a, Value b);
// A size as a scalar of any type.
Value size_as(Graph& graph, const Dim& size, DType dtype);
// A tensor that must have one element, as a scalar.
Value as_scalar(Value x);

// ---- Axes

// first, ..., last - 1
std::vector<int> axis_range(int first, int last);
// Counted from the front, in the given order. None may be there twice.
std::vector<int> normalize_axes(const Sizes& axes, int rank);
Dims sizes_of(Value x, int first, int last);
Dims joined(Dims first, const Dims& second);
// Axes [first, last) as one; and one axis as several.
Value merge_axes(Value x, int first, int last);
Value split_axis(Value x, int axis, const Dims& sizes);
// Adds axes of size 1, so that x's begin at `axis` of `rank`.
Value align_at(Value x, int axis, int rank);
// Element `index` of an axis, without that axis.
Value pick(Value x, int axis, const Dim& index);
Value flip(Value x, int axis);
Value stack(const Values& parts, int axis);
// The sizes must add up to that of the axis.
Values split(Value x, int axis, const Dims& sizes);
// Each element `times` over, in place.
Value repeat_each(Value x, int axis, const Dim& times);

// ---- Indices

// 0, 1, ..., count - 1, for computing indices with. It is i32 unless `count` is known not to fit.
Value positions(Graph& graph, const Dim& count);
// A negative index counts from the end.
Value wrap_negative(Value index, const Dim& size);
// The same, but an index beyond either end is an error that names the node and the value.
Value checked_index(Value index, const Dim& size);
// For an index that cannot count from the end: a token, a position, a label.
Value checked_id(Value index, const Dim& size);
// For the length of a sequence, which is from 0 to `most`.
Value checked_length(Value length, const Dim& most);
// Whether 0 <= index < size.
Value is_inside(Value index, const Dim& size);
// For a gather in which each axis of the source is the same axis of the result.
std::vector<AxisIndex> same_axes(int rank);
// Replaces one axis with those of `indices`. An index out of range gives zero.
Value take(Value x, int axis, Value indices);
// The rows of a table with those ids, which are checked.
Value look_up(Value table, Value ids);
// `indices` has the rank of x and the shape of the result.
Value take_along(Value x, int axis, Value indices);
// Negative amounts crop. A null `fill` is zero.
Value pad(Value x, const Dims& before, const Dims& after, Value fill = {});
Value pad_axis(Value x, int axis, const Dim& before, const Dim& after, Value fill = {});
// The i64 position of the first, or last, true element along an axis, which stays with size 1.
Value first_true(Value condition, int axis, bool from_end = false);
// The i64 positions of a vector's true elements. The run reads their number back.
Value true_positions(Value mask);
// The coordinate along each axis of `shape`, for positions in row-major order.
Values unravel(Value position, const Dims& shape);

}  // namespace ingot::onnx
