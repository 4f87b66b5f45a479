// Non-maximum suppression, as ONNX and as TensorRT define it.
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/scope.h"
#include "ir/ops/ordered.h"

namespace ingot::onnx {
namespace {

constexpr std::int64_t kMostPositions = std::numeric_limits<std::int32_t>::max();

// [..., 4] -> [..., 4] as low y, low x, high y, high x; which of the two axes is first does not matter.
Value ordered_corners(Value boxes, bool are_centred) {
  const Value a = slice(boxes, -1, 0, 2);
  const Value b = slice(boxes, -1, 2, 2);
  return are_centred ? concat({a - b / 2, a + b / 2}, -1) : concat({minimum(a, b), maximum(a, b)}, -1);
}

// The next f32 up. ONNX's thresholds must be exceeded, and those of Suppress only reached.
Value just_above(Value threshold) {
  const Value x = cast(as_scalar(threshold), DType::f32);
  const Value bits = bitcast(x, DType::i32);
  return bitcast(where(equal(x, 0), 1, where(less(x, 0), bits - 1, bits + 1)), DType::f32);
}

// Each class of each picture is an image of its own to Suppress.
Results lower_non_max_suppression(Call& call) {
  Graph& graph = call.graph();
  const Value scores = cast(call.input_of_rank(1, 3), DType::f32);
  Value boxes = expect_size(cast(call.input_of_rank(0, 3), DType::f32), 2, 4, "a box");
  boxes = expect_size(expect_size(boxes, 0, scores.dim(0), "the batch of boxes"), 1, scores.dim(2),
                      "the list of boxes");
  if (call.flag("center_point_box")) boxes = ordered_corners(boxes, true);
  graph.require(is_at_most(scores.dim(2), kMostPositions), "an image has {} boxes, which is too many",
                {scores.dim(2)});

  Suppress suppression;
  suppression.most = call.has_input(2) ? max(min(call.dim(2), scores.dim(2)), 0) : 0;
  // torchvision and Ultralytics ask for every box, and then take the first few.
  if (const auto rows = call.scope().rows_read(0)) suppression.most = min(suppression.most, *rows);
  const Value least_score = call.has_input(4) ? just_above(call.input(4)) : scalar_like(scores, -kInfinity);
  const Value least_overlap = just_above(call.has_input(3) ? call.input(3) : scalar_like(scores, 0));
  const Value kept = graph.emit(suppression, {unsqueeze(merge_axes(scores, 0, 2), 2), unsqueeze(boxes, 2),
                                              stack({least_score, least_overlap}, 0)});

  const Value places = merge_axes(kept, 0, 2);
  const Value found = true_positions(greater_equal(places, 0));
  const Values owner = unravel(found, {scores.dim(0), scores.dim(1), kept.dim(1)});
  return stack({owner[0], owner[1], take(places, 0, found)}, 1);
}

// EfficientNMS_TRT's boxes, as [batch, boxes, classes or 1, 4] corners.
Value decoded_boxes(Call& call) {
  const bool are_centred = call.flag("box_coding");
  Value boxes = widen(expect_size(call.input_of_min_rank(0, 3), -1, 4, "a box"));
  if (boxes.rank() > 4) fail(Code::bad_shape, "its boxes have {} axes, but must have 3 or 4", boxes.rank());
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
  const Dim length = given.dim(1) * given.dim(2);
  graph.require(is_at_most(length, kMostPositions), "an image has {} scores, which is too many", {length});

  const std::int64_t most = call.integer("max_output_boxes", 100);
  if (most <= 0 || most > kMostPositions)
    fail(Code::bad_model, "max_output_boxes must be a positive int32, but is {}", most);
  Suppress suppression;
  suppression.most = most;
  suppression.background = call.integer("background_class", -1);
  suppression.across_classes = call.flag("class_agnostic");
  const std::vector<double> thresholds = {call.real("score_threshold", 0), call.real("iou_threshold", 0.5)};

  Value scores = widen(reshape(given, {batch, given.dim(1), given.dim(2)}));
  if (call.flag("score_activation")) scores = unary(ScalarOp::sigmoid, scores);
  const Value kept =
      graph.emit(suppression, {cast(scores, DType::f32), cast(boxes, DType::f32),
                               constant(graph, Array::from_reals(DType::f32, {2}, thresholds))});

  const Value is_kept = greater_equal(kept, 0);
  const Value position = maximum(kept, 0);
  const Value box = position / class_count;
  const Value kind = binary(ScalarOp::rem, position, class_count);
  const Value box_kind = binary(ScalarOp::rem, kind, dim_scalar(graph, boxes.dim(2)));
  const Value corners =
      gather(boxes, {0, unsqueeze(box, 2), unsqueeze(box_kind, 2), 2}, {batch, kept.dim(1), 4});
  return {reduce(ScalarOp::reduce_sum, cast(is_kept, DType::i32), {1}),
          cast(where(unsqueeze(is_kept, 2), corners, 0), dtype),
          cast(where(is_kept, gather(scores, {0, box, kind}, kept.shape()), 0), dtype),
          cast(kind, DType::i32)};
}

}  // namespace

Operators suppression_operators() {
  return {
      {"NonMaxSuppression", lower_non_max_suppression},
      {"EfficientNMS_TRT", lower_efficient_nms, "TensorRT's plugin, in any domain."},
  };
}

}  // namespace ingot::onnx
