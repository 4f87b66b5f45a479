// Operators that choose elements by their values. All but TopK and EfficientNMS_TRT read the size of their
// result back.
#include "frontend/onnx/ops/idioms.h"
#include "ir/nested.h"
#include "ir/ops/ordered.h"

namespace ingot::onnx {
namespace {

// A vector of `size` zeros with values[i] written, or added, at targets[i].
Value scatter_vector(const Dim& size, Value targets, Value values,
                     std::optional<ScalarOp> combine = std::nullopt) {
  const Value zeros = full(values.graph(), {size, 1}, values.dtype(), 0);
  return squeeze(scatter_rows(zeros, targets, unsqueeze(values, 1), combine), 1);
}

Value count_true(Value mask, int axis) {
  return reduce(ScalarOp::reduce_sum, cast(mask, DType::i64), {axis});
}

// How many true elements come before each true one along an axis.
Value rank_among_true(Value mask, int axis) { return scan(ScalarOp::add, cast(mask, DType::i64), axis) - 1; }

// The positions of a vector's true elements.
Value true_positions(Value mask) {
  const Dim count = read_dims(count_true(mask, 0), true).front();
  return scatter_vector(count, where(mask, rank_among_true(mask, 0), -1), iota(mask.graph(), mask.dim(0)));
}

Value flatten(Value x) { return merge_axes(x, 0, x.rank()); }

// The coordinate along each axis of `shape`, for positions in row-major order.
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
  const Value indices = slice(argsort(x, axis, call.flag("largest", true)), axis, 0, k[0]);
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

  Value first = take(order, 0, true_positions(begins));
  const Dim& count = first.dim(0);
  Value group = scatter_vector(total, order, rank_among_true(begins, 0));
  if (!call.flag("sorted", true)) {
    const Value by_appearance = argsort(first, 0, false);
    first = take(first, 0, by_appearance);
    group = take(scatter_vector(count, by_appearance, iota(graph, count)), 0, group);
  }
  const Value counts = scatter_vector(count, group, full(graph, {total}, DType::i64, 1), ScalarOp::add);
  return {take(x, axis, first), first, group, counts};
}

// [..., 4] -> [..., 4] as low y, low x, high y, high x; which of the two axes is first does not matter.
Value ordered_corners(Value boxes, bool are_centred) {
  const Value a = slice(boxes, -1, 0, 2);
  const Value b = slice(boxes, -1, 2, 2);
  return are_centred ? concat({a - b / 2, a + b / 2}, -1) : concat({minimum(a, b), maximum(a, b)}, -1);
}

// Of boxes [4, ...] with ordered corners.
Value overlap_exceeds(Value a, Value b, Value threshold) {
  const auto area = [](Value box) {
    return (pick(box, 0, 2) - pick(box, 0, 0)) * (pick(box, 0, 3) - pick(box, 0, 1));
  };
  const auto shared = [&](int axis) {
    return maximum(
        minimum(pick(a, 0, axis + 2), pick(b, 0, axis + 2)) - maximum(pick(a, 0, axis), pick(b, 0, axis)), 0);
  };
  const Value intersection = shared(0) * shared(1);
  return greater(intersection, 0) & greater(intersection / (area(a) + area(b) - intersection), threshold);
}

// Greedy suppression in every row of [rows, candidates] at once. Each iteration keeps the best box that is
// left, so the work is proportional to the boxes kept. Gives [iterations, rows] of columns, or -1.
Value suppress(Value boxes, Value scores, Value is_candidate, Value threshold, const Dim& limit) {
  const auto any = [](Value mask) { return as_scalar(reduce(ScalarOp::reduce_max, mask, {0, 1})); };
  LoopBuilder loop(boxes.graph(), min(limit, scores.dim(1)));
  loop.run_while(any(is_candidate));
  const Value alive = loop.carry(is_candidate);
  const Value all_boxes = loop.capture(boxes);
  const Value remaining = where(alive, loop.capture(scores), -kInfinity);
  const Value best = first_true(alive & equal(remaining, reduce(ScalarOp::reduce_max, remaining, {1})), 1);
  const Value best_box = take_along(all_boxes, 2, broadcast_to(best, {4, scores.dim(0), 1}));
  const Value loses = overlap_exceeds(all_boxes, best_box, loop.capture(threshold));
  const Value survives = alive & ~loses & ~equal(coordinate(loop.body(), scores.shape(), 1), best);
  return loop.finish({any(survives), survives}, {squeeze(where(take_along(alive, 1, best), best, -1), 1)})
      .back();
}

// Few boxes pass the threshold, so this moves those to the front of each row and drops the rest. Gives their
// columns, and which places hold one.
std::pair<Value, Value> candidates_of(Value passes) {
  Graph& graph = passes.graph();
  const Value counts = count_true(passes, 1);
  const Dim width = read_dims(maximum(reduce(ScalarOp::reduce_max, counts, {0}), 0), true).front();
  const Dims shape = {passes.dim(0), width};
  const Value slot = coordinate(graph, shape, 0) * dim_scalar(graph, width) + rank_among_true(passes, 1);
  const Value column = broadcast_to(coordinate(graph, passes.shape(), 1), passes.shape());
  return {reshape(scatter_vector(shape[0] * width, flatten(where(passes, slot, -1)), flatten(column)), shape),
          less(coordinate(graph, shape, 1), counts)};
}

Results lower_non_max_suppression(Call& call) {
  Graph& graph = call.graph();
  const Value all_scores = call.input_of_rank(1, 3);
  Value boxes = expect_size(call.input_of_rank(0, 3), 2, 4, "a box");
  boxes = expect_size(expect_size(boxes, 0, all_scores.dim(0), "the batch of boxes"), 1, all_scores.dim(2),
                      "the list of boxes");
  const Value scores = merge_axes(all_scores, 0, 2);
  const Dim& rows = scores.dim(0);
  const Value passes = call.has_input(4) ? greater(scores, as_scalar(call.input(4))) : ~is_nan(scores);

  const auto [candidates, is_candidate] = candidates_of(passes);
  const Dims& shape = candidates.shape();
  const Value image = coordinate(graph, shape, 0) / dim_scalar(graph, all_scores.dim(1));
  const Value corners = gather(ordered_corners(boxes, call.flag("center_point_box")), {image, candidates, 0},
                               {4, rows, shape[1]});

  const Value threshold = call.has_input(3) ? as_scalar(call.input(3)) : scalar_like(boxes, 0);
  const Value kept = transpose(suppress(corners, take_along(scores, 1, candidates), is_candidate, threshold,
                                        call.has_input(2) ? call.dim(2) : 0),
                               {1, 0});
  const Value found = true_positions(flatten(greater_equal(kept, 0)));
  Values columns = unravel(found, {all_scores.dim(0), all_scores.dim(1), kept.dim(1)});
  columns[2] = take(flatten(take_along(candidates, 1, kept)), 0, found);
  return stack(columns, 1);
}

// EfficientNMS_TRT's boxes, as [batch, boxes, classes or 1, 4] corners.
Value decoded_boxes(Call& call) {
  const bool are_centred = call.flag("box_coding");
  Value boxes = widen(expect_size(call.input_of_min_rank(0, 3), -1, 4, "a box"));
  if (boxes.rank() == 3) boxes = unsqueeze(boxes, 2);
  if (!call.has_input(2)) return are_centred ? ordered_corners(boxes, true) : boxes;
  const Value anchors = unsqueeze(widen(expect_size(call.input_of_rank(2, 3), 2, 4, "an anchor")), 2);
  if (!are_centred) return ordered_corners(boxes, false) + ordered_corners(anchors, false);
  const Value sides = slice(anchors, -1, 2, 2);
  const Value centres = slice(boxes, -1, 0, 2) * sides + slice(anchors, -1, 0, 2);
  return ordered_corners(concat({centres, unary(ScalarOp::exp, slice(boxes, -1, 2, 2)) * sides}, -1), true);
}

// Suppresses within each class, and gives each image's best boxes in tensors of a fixed size.
Results lower_efficient_nms(Call& call) {
  Graph& graph = call.graph();
  call.ignore("plugin_version");
  call.ignore("plugin_namespace");
  const Value given = call.input_of_min_rank(1, 3);
  const DType dtype = given.dtype();
  const Dim& batch = given.dim(0);
  const Value class_count = dim_scalar(graph, given.dim(2));
  const Value boxes = expect_size(expect_size(decoded_boxes(call), 0, batch, "the batch of boxes"), 1,
                                  given.dim(1), "the list of boxes");
  graph.require(either(is_equal(boxes.dim(2), 1), is_equal(boxes.dim(2), given.dim(2))),
                "there are boxes for {} classes, but scores for {}", {boxes.dim(2), given.dim(2)});
  constexpr std::int64_t kMostPositions = std::numeric_limits<std::int32_t>::max();
  const Dim length = given.dim(1) * given.dim(2);
  graph.require(is_at_most(length, kMostPositions), "an image has {} scores, which is too many", {length});

  Suppress suppression;
  suppression.most = call.integer("max_output_boxes", 100);
  suppression.least_score = static_cast<float>(call.real("score_threshold", 0));
  suppression.background = call.integer("background_class", -1);
  suppression.overlap = static_cast<float>(call.real("iou_threshold", 0.5));
  suppression.across_classes = call.flag("class_agnostic");
  if (suppression.most <= 0 || suppression.most > kMostPositions)
    fail(Code::bad_model, "max_output_boxes must be a positive int32, but is {}", suppression.most);

  Value scores = widen(reshape(given, {batch, given.dim(1), given.dim(2)}));
  if (call.flag("score_activation")) scores = unary(ScalarOp::sigmoid, scores);
  const Value kept =
      graph.emit(suppression, {cast(scores, DType::f32), cast(ordered_corners(boxes, false), DType::f32)});

  const Value is_kept = greater_equal(kept, 0);
  const Value position = maximum(kept, 0);
  const Value box = position / class_count;
  const Value kind = binary(ScalarOp::rem, position, class_count);
  const Value box_kind = binary(ScalarOp::rem, kind, dim_scalar(graph, boxes.dim(2)));
  const Value corners =
      gather(boxes, {0, unsqueeze(box, 2), unsqueeze(box_kind, 2), 2}, {batch, kept.dim(1), 4});
  return {cast(count_true(is_kept, 1), DType::i32), cast(where(unsqueeze(is_kept, 2), corners, 0), dtype),
          cast(where(is_kept, gather(scores, {0, box, kind}, kept.shape()), 0), dtype),
          cast(kind, DType::i32)};
}

}  // namespace

Operators selection_operators() {
  return {
      {"Compress", lower_compress},
      {"NonMaxSuppression", lower_non_max_suppression},
      {"NonZero", lower_non_zero},
      {"TopK", lower_top_k},
      {"Unique", lower_unique},
      {"EfficientNMS_TRT", lower_efficient_nms, "TensorRT's plugin, in any domain."},
  };
}

}  // namespace ingot::onnx
