// Tensor arithmetic that builds a graph, in the manner of NumPy. Each function adds nodes to the graph of
// its operands, checks shapes and types, and fails with a message for the model's author. A condition on
// sizes that cannot be decided now becomes a requirement of the graph. Negative axes count from the end.
#pragma once

#include <optional>
#include <variant>

#include "ir/graph.h"
#include "ir/ops/products.h"
#include "ir/program.h"

namespace ingot {

// ---- Sources

Value constant(Graph& graph, Array array, std::string initializer = {});
Value scalar(Graph& graph, DType dtype, double value);
Value integer_scalar(Graph& graph, DType dtype, std::int64_t value);
Value full(Graph& graph, const Dims& shape, DType dtype, double value);
// A tensor of that shape, in row-major order; an i64 vector; an i64 scalar.
Value dim_tensor(Graph& graph, Dims elements, Sizes shape, DType dtype = DType::i64);
Value dim_vector(Graph& graph, Dims elements);
Value dim_scalar(Graph& graph, const Dim& element);
Value iota(Graph& graph, const Dim& count, DType dtype = DType::i64);
// Each element's position along `axis`, with size 1 on the other axes of `shape`.
Value coordinate(Graph& graph, const Dims& shape, int axis, DType dtype = DType::i64);

// ---- What is known while building

// The elements of a tensor of integers or bools, if it is constant or made from shapes alone.
std::optional<Dims> known_dims(Value value);
// The same; but if they are not known, the plan reads them at run time into fresh symbols. The tensor's
// shape must be constant. `are_sizes` promises that no element is negative.
Dims read_dims(Value value, bool are_sizes = false);
// The value that every element has, if it is a broadcast of one constant.
std::optional<double> uniform_value(Value value);

// ---- Elementwise. Operands broadcast and must have one type; a number takes the type of the tensor.

Value unary(ScalarOp op, Value x);
Value binary(ScalarOp op, Value a, Value b);
Value select(Value condition, Value if_true, Value if_false);
Value cast(Value x, DType to);
// From f32; see ScalarOp::saturate.
Value saturate(Value x, DType to);
// In its arithmetic_type.
Value widened(Value x);
Value bitcast(Value x, DType to);
Value scalar_like(Value x, double value);

// Either side of a binary operator.
struct ValueOrNumber {
  ValueOrNumber(Value value) : value(value) {}      // NOLINT(google-explicit-constructor)
  ValueOrNumber(double number) : number(number) {}  // NOLINT(google-explicit-constructor)
  Value value;
  double number = 0;
};

Value operator+(ValueOrNumber a, ValueOrNumber b);
Value operator-(ValueOrNumber a, ValueOrNumber b);
Value operator*(ValueOrNumber a, ValueOrNumber b);
Value operator/(ValueOrNumber a, ValueOrNumber b);
Value operator-(Value x);
Value operator&(Value a, Value b);
Value operator|(Value a, Value b);
Value operator~(Value x);
Value minimum(ValueOrNumber a, ValueOrNumber b);
Value maximum(ValueOrNumber a, ValueOrNumber b);
Value clamp(Value x, ValueOrNumber low, ValueOrNumber high);
Value equal(ValueOrNumber a, ValueOrNumber b);
Value less(ValueOrNumber a, ValueOrNumber b);
Value less_equal(ValueOrNumber a, ValueOrNumber b);
Value greater(ValueOrNumber a, ValueOrNumber b);
Value greater_equal(ValueOrNumber a, ValueOrNumber b);
Value where(Value condition, ValueOrNumber if_true, ValueOrNumber if_false);

// ---- Views

int normalize_axis(std::int64_t axis, int rank);
Value reshape(Value x, Dims shape);
Value transpose(Value x, std::vector<int> order);
Value move_axis(Value x, int from, int to);
Value unsqueeze(Value x, int axis);
Value squeeze(Value x, int axis);
// The shape that two broadcast to.
Dims broadcast_shapes(Graph& graph, const Dims& a, const Dims& b);
Value broadcast_to(Value x, const Dims& shape);
// The caller sees to it that every element taken lies within the axis.
Value slice(Value x, int axis, const Dim& start, const Dim& size, const Dim& step = 1);
// Requires that an axis has `size`, and gives it that expression. `what` names it in the message.
Value expect_size(Value x, int axis, const Dim& size, std::string_view what);
Value concat(Values parts, int axis);
// Appends zeros to one axis, up to `size`. Of a constant, this is a recipe that an engine can undo.
Value pad_to(Value x, int axis, const Dim& size);

// ---- Indexing

// How one axis of the source is addressed: by the position along an axis of the result (of the same size,
// each used at most once), or by an integer tensor that broadcasts to the result's shape.
using AxisIndex = std::variant<int, Value>;

// result[p] = x[indices[0](p), indices[1](p), ...], or zero where an index is out of range.
// Every gather, padding and resampling is this. Prefer i32 for indices computed from coordinates.
Value gather(Value x, const std::vector<AxisIndex>& indices, const Dims& shape);

// The i32 or i64 `values`. If one that is used lies outside [first, end), the run fails with `message`, whose
// two {} take that value and `end`.
Value checked(Value values, const Dim& first, const Dim& end, const std::string& message);

// ---- Reductions, products and the ordered primitives

// `op` is one of the reduce_ instructions. The reduced axes stay, with size 1.
Value reduce(ScalarOp op, Value x, std::vector<int> axes);
Value mean(Value x, std::vector<int> axes);
Value softmax(Value x, int axis);
// NumPy's matmul: vectors are promoted, and batch axes broadcast.
Value matmul(Value a, Value b);
Value conv(Value x, Value weights, Window window, std::int64_t groups = 1);
Value scan(ScalarOp combine, Value x, int axis);
Value argsort(Value x, int axis, bool descending);
// The positions of the first `count` in that order.
Value top_k(Value x, int axis, const Dim& count, bool descending);

}  // namespace ingot
