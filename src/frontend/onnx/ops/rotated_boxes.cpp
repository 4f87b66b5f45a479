// mmdeploy's operators on rotated boxes. A box is its centre's x and y, its width, its height and an angle.
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/plugins.h"
#include "ir/nested.h"

namespace ingot::onnx {
namespace {

// Each field has the shape of the boxes, with size 1 along the last axis.
struct RotatedBoxes {
  explicit RotatedBoxes(Value boxes)
      : x(slice(boxes, -1, 0, 1)),
        y(slice(boxes, -1, 1, 1)),
        width(slice(boxes, -1, 2, 1)),
        height(slice(boxes, -1, 3, 1)),
        angle(slice(boxes, -1, 4, 1)) {}

  Value x, y, width, height, angle;
};

struct Points {
  Value x, y;

  Points rotated(Value angle) const {
    const Value cos = unary(ScalarOp::cos, angle);
    const Value sin = unary(ScalarOp::sin, angle);
    return {x * cos - y * sin, x * sin + y * cos};
  }
};

// The part of the way from `from` to `to` that lies within [-reach, reach], as two shares of it.
std::pair<Value, Value> shares_within(Value from, Value to, Value reach) {
  const Value way = where(equal(to, from), 1, to - from);
  const Value one = clamp((-reach - from) / way, 0, 1);
  const Value other = clamp((reach - from) / way, 0, 1);
  return {minimum(one, other), maximum(one, other)};
}

// In a's frame, the outline of b is clamped to a, and then encloses their intersection. Its area is the
// integral of x dy round that outline, in which an edge has at most three straight pieces that count.
Value shared_area(const RotatedBoxes& a, const RotatedBoxes& b) {
  const auto corners = [&](std::vector<double> across, std::vector<double> down) {
    const auto signs = [&](const std::vector<double>& values) {
      return constant(a.x.graph(), Array::from_reals(DType::f32, {4}, values));
    };
    const Points centre = Points{b.x - a.x, b.y - a.y}.rotated(-a.angle);
    const Points corner =
        Points{signs(across) * b.width / 2, signs(down) * b.height / 2}.rotated(b.angle - a.angle);
    return Points{centre.x + corner.x, centre.y + corner.y};
  };
  const Points from = corners({1, -1, -1, 1}, {1, 1, -1, -1});
  const Points to = corners({-1, -1, 1, 1}, {1, -1, -1, 1});
  const Value reach = a.width / 2;
  const auto clamped = [](Value value, Value most) { return clamp(value, -most, most); };

  const auto [enters, leaves] = shares_within(from.y, to.y, a.height / 2);
  const Value first = from.x + (to.x - from.x) * enters;
  const Value last = from.x + (to.x - from.x) * leaves;
  const auto [starts, ends] = shares_within(first, last, reach);
  const Value middle = clamped(first + (last - first) * (starts + ends) / 2, reach);
  const Value mean_x =
      starts * clamped(first, reach) + (ends - starts) * middle + (1 - ends) * clamped(last, reach);
  const Value rise = clamped(to.y, a.height / 2) - clamped(from.y, a.height / 2);
  return unary(ScalarOp::abs, reduce(ScalarOp::reduce_sum, mean_x * rise, {a.x.rank() - 1}));
}

// As in the plugin, a box without an area is the rival of every other.
Value are_rivals(const RotatedBoxes& a, const RotatedBoxes& b, double overlap) {
  constexpr double kNoArea = 1e-14;
  const Value one = a.width * a.height;
  const Value other = b.width * b.height;
  const Value shared = shared_area(a, b);
  return greater(where(less(minimum(one, other), kNoArea), 1, shared / (one + other - shared)), overlap);
}

// Each turn of a loop keeps every image's best candidate, and drops its rivals. Gives [batch, most] positions
// in [boxes, classes], and then -1.
Value kept_rotated(Value scores, Value boxes, std::int64_t most, double overlap) {
  const auto has_candidates = [](Value left) {
    return greater(as_scalar(reduce(ScalarOp::reduce_max, left, {0, 1, 2})), -kInfinity);
  };
  LoopBuilder loop(scores.graph(), most);
  loop.run_while(has_candidates(scores));
  const Value left = loop.carry(scores);
  Graph& graph = loop.body();
  const Value flat = merge_axes(left, 1, 3);
  const Value best = top_k(flat, 1, 1, true);
  const Value box = unsqueeze(best / dim_scalar(graph, left.dim(2)), 2);
  const Value kind = unsqueeze(modulo(best, dim_scalar(graph, left.dim(2))), 2);

  const Value all = loop.capture(boxes);
  const Value of_kind =
      gather(all, {0, 1, modulo(kind, dim_scalar(graph, all.dim(2))), 2}, {all.dim(0), all.dim(1), 5});
  const RotatedBoxes chosen(gather(of_kind, {0, box, 2}, {all.dim(0), 1, 5}));
  const Value goes =
      are_rivals(chosen, RotatedBoxes(of_kind), overlap) | equal(coordinate(graph, left.shape(), 1), box);
  const Value next = where(goes & equal(coordinate(graph, left.shape(), 2), kind), -kInfinity, left);
  const Value kept = where(greater(take_along(flat, 1, best), -kInfinity), best, -1);
  const Value turns = squeeze(loop.finish({has_candidates(next), next}, {kept}).back(), 2);
  const Value found = transpose(turns + 1, {1, 0});
  return gather(found, {0, coordinate(scores.graph(), {1, most}, 1)}, {found.dim(0), most}) - 1;
}

Results lower_rotated_nms(Call& call) {
  for (const char* name : {"num_classes", "is_normalized"}) call.ignore(name);
  Graph& graph = call.graph();
  const Value scores = cast(call.input_of_rank(1, 3), DType::f32);
  Value boxes = expect_size(cast(call.input_of_rank(0, 4), DType::f32), 3, 5, "a rotated box");
  boxes = expect_size(expect_size(boxes, 0, scores.dim(0), "the batch of boxes"), 1, scores.dim(1),
                      "the list of boxes");
  graph.require(either(is_equal(boxes.dim(2), 1), is_equal(boxes.dim(2), scores.dim(2))),
                "there are boxes for {} classes, but scores for {}", {boxes.dim(2), scores.dim(2)});
  const std::int64_t most = call.integer("keep_topk");
  if (most <= 0 || most > INT32_MAX) fail(Code::bad_model, "it cannot keep {} boxes", most);

  const auto background = static_cast<double>(call.integer("background_label_id", -1));
  const Value is_candidate = greater(scores, call.real("score_threshold")) &
                             ~equal(coordinate(graph, scores.shape(), 2), background);
  const Value candidates =
      best_of_each_class(call, where(is_candidate, scores, -kInfinity), call.integer("topk"));
  const Value kept = kept_rotated(candidates, boxes, most, call.real("iou_threshold"));

  const Value is_kept = greater_equal(kept, 0);
  const Value box = maximum(kept, 0) / dim_scalar(graph, scores.dim(2));
  const Value kind = modulo(maximum(kept, 0), dim_scalar(graph, scores.dim(2)));
  const Value box_kind = modulo(kind, dim_scalar(graph, boxes.dim(2)));
  const Value chosen =
      gather(boxes, {0, unsqueeze(box, 2), unsqueeze(box_kind, 2), 2}, {kept.dim(0), most, 5});
  const Value detections = concat({call.flag("clip_boxes") ? clamp(chosen, 0, 1) : chosen,
                                   unsqueeze(gather(scores, {0, box, kind}, kept.shape()), 2)},
                                  2);
  return {cast(where(unsqueeze(is_kept, 2), detections, 0), call.input(0).dtype()),
          cast(where(is_kept, kind, -1), DType::i32)};
}

// [boxes, channels, ...] at points of the shape [boxes, 1, ...]. One more than a pixel outside the map is
// zero.
Value sampled_at(Value map, Value images, const Points& points) {
  Graph& graph = map.graph();
  const Value height = size_as(graph, map.dim(2), DType::f32);
  const Value width = size_as(graph, map.dim(3), DType::f32);
  const Value y = clamp(points.y, 0, height - 1);
  const Value x = clamp(points.x, 0, width - 1);
  Dims shape = x.shape();
  shape[1] = map.dim(1);
  Value sum = scalar(graph, DType::f32, 0);
  for (const int corner : {0, 1, 2, 3}) {
    const Value column = unary(ScalarOp::floor, x) + (corner & 1);
    const Value row = unary(ScalarOp::floor, y) + (corner >> 1);
    const Value share = (1 - unary(ScalarOp::abs, x - column)) * (1 - unary(ScalarOp::abs, y - row));
    sum = sum + share * cast(gather(map, {images, 1, cast(row, DType::i32), cast(column, DType::i32)}, shape),
                             DType::f32);
  }
  const Value is_near = greater_equal(minimum(points.x, points.y), -1) & less_equal(points.x, width) &
                        less_equal(points.y, height);
  return where(is_near, sum, 0);
}

// Each box begins with the number of its image.
Results lower_rotated_roi_align(Call& call) {
  Graph& graph = call.graph();
  const Value given = cast(expect_size(call.input_of_rank(0, 2), 1, 6, "an image and a box"), DType::f32);
  const std::vector<double> strides = call.reals("featmap_strides");
  if (strides.empty() || std::ssize(strides) != call.input_count() - 1)
    fail(Code::bad_model, "it needs a stride for each feature map");
  const std::int64_t samples = call.integer("sampling_ratio", 2);
  const Dims cells = {call.integer("output_height", 7), call.integer("output_width", 7)};
  if (samples <= 0) fail(Code::unsupported, "its 'sampling_ratio' must be positive");
  if (cells[0].value() <= 0 || cells[1].value() <= 0)
    fail(Code::bad_model, "its output cannot be {}", bracketed(cells));

  // The axes are the boxes, the channels, and the cells and their samples down and across.
  const RotatedBoxes boxes(reshape(slice(given, 1, 1, 5), {given.dim(0), 1, 1, 1, 1, 5}));
  const auto shares = [&](int axis) {
    const Value sample = iota(graph, cells[axis] * samples, DType::f32);
    const Value share = (sample + 0.5) / size_as(graph, sample.dim(0), DType::f32) - 0.5;
    return align_at(reshape(share, {cells[axis], samples}), 2 + 2 * axis, 6);
  };
  const double factor = call.real("roi_scale_factor", -1) > 0 ? call.real("roi_scale_factor") : 1;
  const double shift = call.flag("aligned") ? 0.5 : 0;
  const Value turn = call.flag("clockwise") ? boxes.angle : -boxes.angle;
  const Value level = pyramid_level(call, boxes.width * boxes.height, std::ssize(strides));
  Value pooled;
  for (int i = 0; i < std::ssize(strides); ++i) {
    const auto in_pixels = [&](Value extent) { return maximum(extent * (factor / strides[i]), 1); };
    const Points offset =
        Points{shares(1) * in_pixels(boxes.width), shares(0) * in_pixels(boxes.height)}.rotated(turn);
    const Value map = call.input_of_rank(1 + i, 4);
    const Value images = align_at(checked_id(cast(pick(given, 1, 0), DType::i32), map.dim(0)), 0, 6);
    const Value own =
        mean(sampled_at(map, images,
                        {boxes.x / strides[i] - shift + offset.x, boxes.y / strides[i] - shift + offset.y}),
             {3, 5});
    pooled = pooled ? select(equal(level, i), own, pooled) : own;
  }
  return cast(squeeze(squeeze(pooled, 5), 3), call.input(1).dtype());
}

}  // namespace

Operators rotated_box_operators() {
  return {
      {"trt.MMCVMultiLevelRotatedRoiAlign", plugin<lower_rotated_roi_align>, "A positive `sampling_ratio`."},
      {"trt.TRTBatchedRotatedNMS", plugin<lower_rotated_nms>, "A loop over the boxes that it keeps."},
  };
}

}  // namespace ingot::onnx
