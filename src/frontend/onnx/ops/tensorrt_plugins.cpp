// TensorRT's standard plugins, and mmdeploy's, as ordinary operators.
#include <array>
#include <cmath>
#include <functional>

#include "frontend/onnx/ops/attention.h"
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/plugins.h"
#include "ir/ops/ordered.h"

namespace ingot::onnx {
namespace {

// ---- Detection

struct BatchedNms {
  std::int64_t background;
  std::int64_t candidates;  // Of each class. All, if it is negative.
  std::int64_t kept;        // Of each image.
  double score_threshold;
  double iou_threshold;
  bool is_normalized;  // Otherwise a box includes its last pixel.
  bool clips;
};

// Padded with zeros, and with -1 for the class and the box.
struct Detections {
  Value count;
  Value corners;
  Value scores;
  Value classes;
  Value boxes;
};

Detections detect(Call& call, const BatchedNms& nms) {
  Graph& graph = call.graph();
  const Value given = call.input_of_min_rank(1, 3);
  const Value scores = cast(reshape(given, sizes_of(given, 0, 3)), DType::f32);
  Value corners = expect_size(call.input_of_rank(0, 4), 3, 4, "the corners of a box");
  corners = expect_size(expect_size(corners, 0, scores.dim(0), "the batch of boxes"), 1, scores.dim(1),
                        "the list of boxes");
  graph.require(either(is_equal(corners.dim(2), 1), is_equal(corners.dim(2), scores.dim(2))),
                "there are boxes for {} classes, but scores for {}", {corners.dim(2), scores.dim(2)});
  graph.require(is_at_most(scores.dim(1) * scores.dim(2), INT32_MAX), "an image has too many scores");
  if (nms.kept <= 0 || nms.kept > INT32_MAX) fail(Code::bad_model, "it cannot keep {} boxes", nms.kept);

  Suppress suppression;
  suppression.most = nms.kept;
  suppression.background = nms.background;
  const std::vector<double> thresholds = {std::nextafter(static_cast<float>(nms.score_threshold), HUGE_VALF),
                                          nms.iou_threshold};
  const Values ends = split(cast(corners, DType::f32), 3, {2, 2});
  const Value ordered =
      concat({minimum(ends[0], ends[1]), maximum(ends[0], ends[1]) + (nms.is_normalized ? 0 : 1)}, 3);
  const Value kept =
      graph.emit(suppression, {best_of_each_class(call, scores, nms.candidates), ordered,
                               constant(graph, Array::from_reals(DType::f32, {2}, thresholds))});

  const Value is_kept = greater_equal(kept, 0);
  const Value box = maximum(kept, 0) / dim_scalar(graph, scores.dim(2));
  const Value kind = modulo(maximum(kept, 0), dim_scalar(graph, scores.dim(2)));
  const Value box_kind = modulo(kind, dim_scalar(graph, corners.dim(2)));
  const Value chosen =
      gather(corners, {0, unsqueeze(box, 2), unsqueeze(box_kind, 2), 2}, {kept.dim(0), kept.dim(1), 4});
  return {cast(reduce(ScalarOp::reduce_sum, cast(is_kept, DType::i64), {1}), DType::i32),
          where(unsqueeze(is_kept, 2), nms.clips ? clamp(chosen, 0, 1) : chosen, 0),
          cast(where(is_kept, gather(scores, {0, box, kind}, kept.shape()), 0), corners.dtype()),
          cast(where(is_kept, kind, -1), DType::i32), cast(where(is_kept, box, -1), DType::i32)};
}

template <bool has_implicit_batch>
Results lower_batched_nms(Call& call) {
  for (const char* name : {"shareLocation", "numClasses", "scoreBits"})
    call.ignore(name);  // Shapes tell the first two.
  const BatchedNms nms = {
      call.integer("backgroundLabelId", -1), call.integer("topK"),      call.integer("keepTopK"),
      call.real("scoreThreshold"),           call.real("iouThreshold"), call.flag("isNormalized"),
      call.flag("clipBoxes", true)};
  if (!call.flag("caffeSemantics", true) && !nms.is_normalized)
    fail(Code::unsupported, "boxes that are not normalised need 'caffeSemantics'");
  const Detections found = detect(call, nms);
  return {has_implicit_batch ? squeeze(found.count, 1) : found.count, found.corners, found.scores,
          cast(found.classes, found.scores.dtype())};
}

Results lower_mmdeploy_nms(Call& call) {
  call.ignore("num_classes");
  call.ignore("return_index");
  call.ignore("is_normalized");  // mmdeploy adds no pixel to a box's sides, whatever this says
  const Detections found =
      detect(call, {call.integer("background_label_id", -1), call.integer("topk"), call.integer("keep_topk"),
                    call.real("score_threshold"), call.real("iou_threshold"), true, call.flag("clip_boxes")});
  return {concat({found.corners, unsqueeze(found.scores, 2)}, 2), found.classes, found.boxes};
}

Value aligned_rois(Call& call, Value boxes, Value images, bool is_average, bool is_shifted) {
  return call
      .delegate("RoiAlign", {call.input(0), boxes, cast(images, DType::i64)},
                {{"mode", is_average ? "avg" : "max"},
                 {"coordinate_transformation_mode", is_shifted ? "half_pixel" : "output_half_pixel"}})
      .front();
}

Results lower_plugin_roi_align(Call& call) {
  return aligned_rois(call, call.input(1), call.input(2), call.flag("mode", true),
                      call.flag("coordinate_transformation_mode", true));
}

// Each box begins with the number of its image.
Results lower_mmcv_roi_align(Call& call) {
  const Value boxes = expect_size(call.input_of_rank(1, 2), 1, 5, "an image and a box");
  call.choice("mode", {"avg"});
  return aligned_rois(call, slice(boxes, 1, 1, 4), pick(boxes, 1, 0), true, call.flag("aligned", true));
}

// Each box is pooled from one level of a feature pyramid: input 1 + `level`. `scaled` gives the boxes in a
// level's pixels.
Value pyramid_rois(Call& call, Value level, Value images, const std::function<Value(int)>& scaled,
                   const ingot::Attributes& attributes) {
  if (call.input_count() < 2) fail(Code::bad_model, "it has no feature map");
  Value pooled;
  for (int i = 0; i + 1 < call.input_count(); ++i) {
    // An empty box costs the least.
    const Value boxes = where(equal(level, i), scaled(i), 0);
    const Value own = call.apply(
        "RoiAlign",
        {call.input_of_rank(1 + i, 4), cast(boxes, call.input(1).dtype()), cast(images, DType::i64)},
        attributes);
    pooled = pooled ? where(align_at(equal(level, i), 0, 4), own, pooled) : own;
  }
  return pooled;
}

Value area_of(Value extents) { return slice(extents, 1, 0, 1) * slice(extents, 1, 1, 1); }

Results lower_multi_level_roi_align(Call& call) {
  const Value given = to_float(expect_size(call.input_of_rank(0, 2), 1, 5, "an image and a box"));
  const std::vector<double> strides = call.reals("featmap_strides");
  if (std::ssize(strides) != call.input_count() - 1)
    fail(Code::bad_model, "it needs a stride for each feature map");
  if (call.integer("pool_mode", 0) != 1)
    fail(Code::unsupported, "only the average, 'pool_mode' 1, is supported");
  Values ends = split(slice(given, 1, 1, 4), 1, {2, 2});
  const Value level = pyramid_level(call, area_of(ends[1] - ends[0]), std::ssize(strides));
  if (const double factor = call.real("roi_scale_factor", -1); factor > 0) {
    const Value middle = (ends[0] + ends[1]) / 2;
    const Value half = (ends[1] - ends[0] + 1) * (factor / 2) - 0.5;
    ends = {middle - half, middle + half};
  }
  const Value boxes = concat({ends[0], maximum(ends[0], ends[1])}, 1);
  return pyramid_rois(
      call, level, pick(given, 1, 0), [&](int i) { return boxes / strides[i]; },
      {{"output_height", call.integer("output_height", 7)},
       {"output_width", call.integer("output_width", 7)},
       {"sampling_ratio", call.integer("sampling_ratio", 2)},
       {"coordinate_transformation_mode", call.flag("aligned") ? "half_pixel" : "output_half_pixel"}});
}

// The boxes are [batch, count, 4], and so is the start of the result's shape.
Results lower_pyramid_roi_align(Call& call) {
  constexpr double kLeastExtent = 1e-3;  // In pixels, so that an empty box takes one sample.
  Graph& graph = call.graph();
  const std::int64_t transform = call.integer("roi_coords_transform", 2);
  if (call.flag("legacy") || (transform != 1 && transform != 2))
    fail(Code::unsupported, "'roi_coords_transform' must be 1 or 2, and 'legacy' 0");
  const Sizes image = call.has("image_size") ? call.integers("image_size") : Sizes{1024, 1024};
  if (image.size() != 2) fail(Code::bad_model, "its 'image_size' needs a height and a width");
  const auto across_and_down = [&](const Dim& height, const Dim& width) {
    return cast(dim_vector(graph, {width, height}), DType::f32);
  };
  const Value pixels = across_and_down(image[0], image[1]);
  const Value given = cast(expect_size(call.input_of_rank(0, 3), 2, 4, "a box"), DType::f32);
  Value corners = split_axis(merge_axes(given, 0, 2), 1, {2, 2});
  if (call.flag("roi_coords_swap")) corners = flip(corners, 2);
  corners = clamp(call.flag("roi_coords_absolute", true) ? corners / pixels : corners, 0, 1);
  const Value low = minimum(pick(corners, 1, 0), pick(corners, 1, 1));
  const Value extents = maximum(pick(corners, 1, 0), pick(corners, 1, 1)) - low;

  // The canonical size is where the third level begins.
  const Value area = area_of(extents * pixels + (call.flag("roi_coords_plusone") ? 1 : 0));
  const auto canonical = static_cast<double>(call.integer("fpn_scale", 224));
  Value level = broadcast_to(scalar(graph, DType::i32, 0), area.shape());
  for (int i = 1; i + 1 < call.input_count(); ++i)
    level = level + cast(greater(area, std::ldexp(canonical * canonical, 2 * (i - 2))), DType::i32);
  const auto scaled = [&](int i) {
    const Value size = across_and_down(call.input_of_rank(1 + i, 4).dim(2), call.input(1 + i).dim(3));
    const Value start = low * size + (transform == 1 ? 0.5 : 0);
    return concat({start, start + maximum(extents * size, kLeastExtent)}, 1);
  };
  const std::int64_t side = call.integer("pooled_size", 7);
  const Value pooled =
      pyramid_rois(call, level, repeat_each(iota(graph, given.dim(0)), 0, given.dim(1)), scaled,
                   {{"output_height", side},
                    {"output_width", side},
                    {"sampling_ratio", call.integer("sampling_ratio", 0)}});
  return split_axis(pooled, 0, sizes_of(given, 0, 2));
}

// The base anchors at each cell of a map. The other two inputs only have its height and its width.
Results lower_grid_priors(Call& call) {
  const Value anchors = expect_size(call.input_of_rank(0, 2), 1, 4, "an anchor");
  const auto shifts = [&](int axis, std::string_view stride) {
    const Value cells = cast(iota(call.graph(), call.input_of_min_rank(1 + axis, 1).dim(0)), anchors.dtype());
    return align_at(cells * static_cast<double>(call.integer(stride, 1)), axis, 4);
  };
  const Value is_x = equal(modulo(iota(call.graph(), 4), scalar(call.graph(), DType::i64, 2)), 0);
  return merge_axes(anchors + where(is_x, shifts(1, "stride_w"), shifts(0, "stride_h")), 0, 3);
}

// ---- Sampling

Results lower_bicubic(Call& call) {
  const Value x = call.input_of_rank(0, 4);
  std::vector<double> factors = call.reals("scale_factor");
  if (factors.size() == 1) factors.push_back(factors[0]);
  if (factors.size() != 2) fail(Code::bad_model, "its 'scale_factor' needs one or two numbers");
  const Value scales = constant(
      call.graph(), Array::from_reals(DType::f32, {4}, std::vector{1.0, 1.0, factors[0], factors[1]}));
  return call.apply(
      "Resize", {x, {}, scales},
      {{"mode", "cubic"},
       {"coordinate_transformation_mode", call.flag("align_corners") ? "align_corners" : "half_pixel"}});
}

// The heads are part of the batch. It also gives the weights.
Results lower_dot_product_attention(Call& call) {
  const auto operand = [&](int index) { return unsqueeze(call.input_of_rank(index, 3), 1); };
  AttentionProblem problem = {operand(0), operand(1), operand(2)};
  problem.scale = attention_scale(call, problem.queries);
  if (call.has_input(3)) problem.add_bias(call.input(3).rank() == 3 ? operand(3) : call.input_of_rank(3, 2));
  return {squeeze(problem.attend(), 1), cast(squeeze(problem.probabilities(), 1), problem.queries.dtype())};
}

Value deformed(Call& call, Value mask, Value weights, Value bias) {
  const auto either_name = [&](std::string_view one, std::string_view other) {
    return call.integer(call.has(one) ? one : other, 1);
  };
  Sizes pads = call.integers("padding");
  // mmdeploy's DeformConv2d repeats each of the two numbers.
  if (pads.size() == 4) pads = {pads[0], pads[2]};
  if (pads.size() != 2) fail(Code::bad_model, "its padding is {}, but needs two values", bracketed(pads));
  return call.apply("DeformConv", {call.input(0), weights, call.input(1), bias, mask},
                    {{"strides", call.integers("stride")},
                     {"dilations", call.integers("dilation")},
                     {"pads", Sizes{pads[0], pads[1], pads[0], pads[1]}},
                     {"group", either_name("group", "groups")},
                     {"offset_group", either_name("deformable_group", "deform_groups")}});
}

Results lower_modulated_deformation(Call& call) {
  return deformed(call, call.input(2), call.input(3), call.optional_input(4));
}
Results lower_plain_deformation(Call& call) { return deformed(call, {}, call.input(2), {}); }

Results lower_grid_sampler(Call& call) {
  const auto named = [&](std::string_view name, std::array<const char*, 3> words) {
    const std::int64_t number = call.integer(name, 0);
    if (number < 0 || number >= std::ssize(words)) fail(Code::bad_model, "'{}' cannot be {}", name, number);
    return words[number];
  };
  return call.delegate("GridSample", call.inputs(),
                       {{"mode", named("interpolation_mode", {"linear", "nearest", "cubic"})},
                        {"padding_mode", named("padding_mode", {"zeros", "border", "reflection"})}});
}

//   values     [batch, positions of all levels, heads, width]
//   sizes      [levels, 2], heights and widths; and then the first position of each level
//   locations  [batch, queries, heads, levels, points, 2], x and y from 0 to 1; and then their weights
Results lower_deformable_attention(Call& call) {
  call.ignore("im2col_step");
  const Value values = call.input_of_rank(0, 4);
  const Value locations = cast(call.input_of_rank(3, 6), DType::f32);
  const auto by_level = [](Value numbers) { return align_at(cast(numbers, DType::i32), 3, 6); };
  const Value height = by_level(pick(call.input_of_rank(1, 2), 1, 0));
  const Value width = by_level(pick(call.input(1), 1, 1));
  const Value first = by_level(call.input_of_rank(2, 1));
  const Value x = slice(locations, 5, 0, 1) * cast(width, DType::f32) - 0.5;
  const Value y = slice(locations, 5, 1, 1) * cast(height, DType::f32) - 0.5;
  const Dims shape = {values.dim(0),    locations.dim(1), values.dim(2),
                      locations.dim(3), locations.dim(4), values.dim(3)};

  Value samples = scalar(call.graph(), DType::f32, 0);
  for (const int corner : {0, 1, 2, 3}) {
    const Value column = unary(ScalarOp::floor, x) + (corner & 1);
    const Value row = unary(ScalarOp::floor, y) + (corner >> 1);
    const Value is_within = greater_equal(minimum(column, row), 0) & less(column, cast(width, DType::f32)) &
                            less(row, cast(height, DType::f32));
    const Value position =
        where(is_within, first + cast(row, DType::i32) * width + cast(column, DType::i32), -1);
    const Value share = (1 - unary(ScalarOp::abs, x - column)) * (1 - unary(ScalarOp::abs, y - row));
    samples = samples + share * cast(gather(values, {0, position, 2, 5}, shape), DType::f32);
  }
  const Value sums = reduce(ScalarOp::reduce_sum,
                            samples * unsqueeze(cast(call.input_of_rank(4, 5), DType::f32), 5), {3, 4});
  return cast(squeeze(squeeze(sums, 4), 3), values.dtype());
}

// ---- Norms and activations

Results lower_plugin_instance_norm(Call& call) {
  const Value x = call.input(0);
  const Value y = call.apply(
      "InstanceNormalization",
      {x, weights_attribute(call, "scales", x.dtype()), weights_attribute(call, "bias", x.dtype())},
      {{"epsilon", call.real("epsilon", 1e-5)}});
  const double slope = call.real("alpha", 0);
  return call.flag("relu") ? where(less(y, 0), y * slope, y) : y;
}

Results lower_mmdeploy_instance_norm(Call& call) {
  return call.delegate("InstanceNormalization", call.inputs());
}

Results lower_plugin_group_norm(Call& call) {
  const auto flat = [&](int index) { return merge_axes(call.input(index), 0, call.input(index).rank()); };
  return call.apply("GroupNormalization", {call.input(0), flat(1), flat(2)},
                    {{"num_groups", call.integer("num_groups", 1)}, {"epsilon", call.real("eps", 1e-5)}});
}

Results lower_plugin_leaky_relu(Call& call) {
  return call.apply("LeakyRelu", {call.input(0)}, {{"alpha", call.real("negSlope")}});
}
Results lower_plugin_clip(Call& call) {
  return clamp(call.input(0), call.real("clipMin"), call.real("clipMax"));
}

// ---- Indices

Results lower_plugin_scatter_nd(Call& call) {
  return call.delegate("ScatterND", call.inputs(), {{"ingot_unchecked", 1}});
}

Results lower_plugin_scatter_elements(Call& call) {
  const std::string reduction(call.text("reduction", "none"));
  return call.delegate("ScatterElements", call.inputs(),
                       {{"reduction", reduction.c_str()}, {"ingot_unchecked", 1}});
}

// Along the last axis of the indices, which share the axes before it with the data.
Results lower_gather_top_k(Call& call) {
  const Value indices = call.input_of_min_rank(1, 1);
  return call.apply("GatherND", {call.input(0), unsqueeze(cast(indices, DType::i64), indices.rank())},
                    {{"batch_dims", indices.rank() - 1}, {"ingot_unchecked", 1}});
}

// The tensor, once every element of the condition is true.
Results lower_assertion(Call& call) {
  const Value conditions = merge_axes(cast(call.input(1), DType::i64), 0, call.input(1).rank());
  for (const Dim& holds : dims_in(conditions))
    call.graph().require(holds, fmt::format("the assertion failed: {}", call.text("message")));
  call.ignore("message");
  return call.input(0);
}

}  // namespace

Operators tensorrt_plugin_operators() {
  return {
      {"ingot.Assert", lower_assertion, "What TensorRT's IAssertionLayer becomes."},
      {"trt.BatchedNMS_TRT", plugin<lower_batched_nms<true>>},
      {"trt.BatchedNMSDynamic_TRT", plugin<lower_batched_nms<false>>},
      {"trt.Clip_TRT", plugin<lower_plugin_clip>},
      {"trt.GatherTopk", plugin<lower_gather_top_k>},
      {"trt.grid_sampler", plugin<lower_grid_sampler>},
      {"trt.GridPriorsTRT", plugin<lower_grid_priors>},
      {"trt.GroupNormalizationPlugin", plugin<lower_plugin_group_norm>},
      {"trt.InstanceNormalization_TRT", plugin<lower_plugin_instance_norm>},
      {"trt.LReLU_TRT", plugin<lower_plugin_leaky_relu>},
      {"trt.MMCVDeformConv2d", plugin<lower_plain_deformation>},
      {"trt.MMCVModulatedDeformConv2d", plugin<lower_modulated_deformation>},
      {"trt.MMCVMultiLevelRoiAlign", plugin<lower_multi_level_roi_align>, "Only the average."},
      {"trt.MMCVMultiScaleDeformableAttention", plugin<lower_deformable_attention>},
      {"trt.MMCVRoiAlign", plugin<lower_mmcv_roi_align>, "Only the average."},
      {"trt.ModulatedDeformConv2d", plugin<lower_modulated_deformation>},
      {"trt.MultiscaleDeformableAttnPlugin_TRT", plugin<lower_deformable_attention>},
      {"trt.PyramidROIAlign_TRT", plugin<lower_pyramid_roi_align>, "Not its legacy modes."},
      {"trt.ROIAlign_TRT", plugin<lower_plugin_roi_align>},
      {"trt.ScaledDotProductAttentionTRT", plugin<lower_dot_product_attention>},
      {"trt.ScatterElements", plugin<lower_plugin_scatter_elements>},
      {"trt.ScatterND", plugin<lower_plugin_scatter_nd>},
      {"trt.TRTBatchedNMS", plugin<lower_mmdeploy_nms>},
      {"trt.TRTBicubicInterpolate", plugin<lower_bicubic>},
      {"trt.TRTInstanceNormalization", plugin<lower_mmdeploy_instance_norm>},
  };
}

}  // namespace ingot::onnx
