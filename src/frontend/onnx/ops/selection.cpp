// Operators that choose elements by their values. All but TopK read the size of their result back.
#include "frontend/onnx/ops/idioms.h"
#include "ir/nested.h"
#include "ir/ops/in_place.h"

namespace ingot::onnx {
namespace {

// A vector of `size` zeros with values[i] written at targets[i].
Value scatter_vector(const Dim& size, Value targets, Value values) {
  const Value zeros = full(values.graph(), {size, 1}, values.dtype(), 0);
  return squeeze(scatter_rows(zeros, targets, unsqueeze(values, 1)), 1);
}

// How many true elements come before each true one along an axis.
Value rank_among_true(Value mask, int axis) { return scan(ScalarOp::add, cast(mask, DType::i64), axis) - 1; }

Value flatten(Value x) { return merge_axes(x, 0, x.rank()); }

Results lower_non_zero(Call& call) {
  const Value x = call.input(0);
  const Value found = true_positions(flatten(cast(x, DType::boolean)));
  if (x.rank() == 0) return unsqueeze(found, 0);
  return stack(unravel(found, x.shape()), 0);
}

Results lower_compress(Call& call) {
  const Value x = call.has("axis") ? call.input(0) : flatten(call.input(0));
  const int axis = call.axis(x.rank(), 0);
  const Value mask = cast(call.input_of_rank(1, 1), DType::boolean);
  return take(x, axis, true_positions(slice(mask, 0, 0, min(mask.dim(0), x.dim(axis)))));
}

Results lower_top_k(Call& call) {
  const Value x = call.input(0);
  const int axis = call.axis(x.rank(), -1);
  const Dims k = call.opset() < 10 ? Dims{call.integer("k")} : call.sizes(1);
  if (k.size() != 1) fail(Code::bad_shape, "K must be one number");
  call.graph().require(is_at_most(0, k[0]) * is_at_most(k[0], x.dim(axis)),
                       "K is {}, but the axis has {} elements", {k[0], x.dim(axis)});
  call.ignore("sorted");
  const Value indices = top_k(x, axis, k[0], call.flag("largest", true));
  return {take_along(x, axis, indices), indices};
}

// The stable order that sorts the rows of a matrix: one sort for each column, from the last to the first.
Value lexical_order(Value rows) {
  if (rows.dim(1) == 1) return argsort(squeeze(rows, 1), 0, false);
  LoopBuilder loop(rows.graph(), rows.dim(1));
  const Value order = loop.carry(iota(rows.graph(), rows.dim(0)));
  const Value column = pick(loop.capture(rows), 1, rows.dim(1) - 1 - loop.iteration());
  return loop.finish({take(order, 0, argsort(take(column, 0, order), 0, false))}, {}).front();
}

Results lower_unique(Call& call) {
  Graph& graph = call.graph();
  const Value x = call.has("axis") ? call.input(0) : flatten(call.input(0));
  const int axis = call.axis(x.rank(), 0);
  const Dim& total = x.dim(axis);
  const Value rows = merge_axes(move_axis(x, axis, 0), 1, x.rank());
  const Value order = lexical_order(rows);
  const Value sorted = take(rows, 0, order);
  const Value previous = pad_axis(sorted, 0, 1, -1);
  Value same = equal(sorted, previous);
  if (is_float(x.dtype())) same = same | (is_nan(sorted) & is_nan(previous));
  const Value begins = squeeze(reduce(ScalarOp::reduce_max, ~same, {1}), 1) | equal(iota(graph, total), 0);

  const Value starts = true_positions(begins);
  const Dim& count = starts.dim(0);
  Value first = take(order, 0, starts);
  Value counts = pad_axis(starts, 0, -1, 1, dim_scalar(graph, total)) - starts;
  Value group = scatter_vector(total, order, rank_among_true(begins, 0));
  if (!call.flag("sorted", true)) {
    const Value by_appearance = argsort(first, 0, false);
    first = take(first, 0, by_appearance);
    counts = take(counts, 0, by_appearance);
    group = take(scatter_vector(count, by_appearance, iota(graph, count)), 0, group);
  }
  return {take(x, axis, first), first, group, counts};
}

}  // namespace

Operators selection_operators() {
  return {
      {"Compress", lower_compress},
      {"NonZero", lower_non_zero},
      {"TopK", lower_top_k},
      {"Unique", lower_unique},
  };
}

}  // namespace ingot::onnx
