// The layers that choose elements, by index or by value.
#include <limits>

#include "layer_writer.h"

namespace ingot::trt {
namespace {

using nvinfer1::GatherMode;

std::string as_indices(LayerWriter& w, const std::string& x) {
  const DType wanted = to_native(w.choice<DataType>("indices_type"));
  if (wanted != DType::i32 && wanted != DType::i64) refuse("its indices cannot be {}", to_string(wanted));
  return w.cast(x, wanted);
}

Names write_gather(LayerWriter& w) {
  const std::string data = w.input(0);
  const std::string indices = w.input(1);
  const std::int64_t axis = w.axis("axis");
  const std::int64_t shared = w.integer("elementwise_dims") + w.batch_axes;
  const auto mode = w.choice<GatherMode>("mode");
  if (mode == GatherMode::kELEMENT)
    return {w.op("GatherElements", w.batched({data, indices}), {{"axis", axis}, unchecked()})};
  if (mode == GatherMode::kND) {
    return {w.op("GatherND", w.batched({data, w.cast(indices, DType::i64)}),
                 {{"batch_dims", shared}, unchecked()})};
  }
  if (shared == 0) return {w.op("Gather", {data, indices}, {{"axis", axis}, unchecked()})};
  if (shared != 1 || axis < 1) refuse("it can share one axis with its indices, and that before its own");

  // Each item of the batch has its own indices.
  const Names both = w.batched({data, w.cast(indices, DType::i64)});
  const int index_axes = w.rank(indices) - 1;
  Shape to_front = {0, axis};
  Shape back = {0};
  for (int other = 1; other < w.rank(data); ++other) {
    if (other != axis) to_front.push_back(other);
    if (other < axis) back.push_back(other + index_axes);
    for (int i = 1; other == axis && i <= index_axes; ++i) back.push_back(i);
    if (other > axis) back.push_back(other + index_axes - 1);
  }
  const std::string taken =
      w.op("GatherND",
           {w.op("Transpose", {both[0]}, {{"perm", to_front}}), w.op("Unsqueeze", {both[1], w.list({-1})})},
           {{"batch_dims", 1}, unchecked()});
  return {w.op("Transpose", {taken}, {{"perm", back}})};
}

Names write_scatter(LayerWriter& w) {
  const Names values = w.unified({w.input(0), w.input(2)});
  const Names inputs = {values[0], w.cast(w.input(1), DType::i64), values[1]};
  return {w.integer("mode") == 0 ? w.op("ScatterElements", inputs, {{"axis", w.axis("axis")}, unchecked()})
                                 : w.op("ScatterND", inputs, {unchecked()})};
}

Names write_top_k(LayerWriter& w) {
  const Shape axes = w.masked_axes("axes");
  if (axes.size() != 1) refuse("it takes one axis, but has {}", axes.size());
  const std::string k =
      w.has_input(1) ? w.op("Reshape", {w.shape_input(1), w.list({1})}) : w.list({w.integer("k")});
  const Names results = w.network.add_node({"TopK",
                                            {w.input(0), k},
                                            {"", ""},
                                            {{"axis", axes[0]}, {"largest", w.integer("kind") == 0}},
                                            w.layer.name});
  return {results[0], as_indices(w, results[1])};
}

Names write_non_zero(LayerWriter& w) { return {as_indices(w, w.op("NonZero", {w.input(0)}))}; }

// The values and the positions of the `count` largest along the last axis. Equal ones keep their order.
Names largest(LayerWriter& w, const std::string& x, const std::string& count) {
  return w.network.add_node({"TopK", {x, count}, {"", ""}, {{"axis", -1}}, w.layer.name});
}

// Only an image's best scores are candidates.
std::string within_box_limit(LayerWriter& w, const std::string& scores) {
  const Shape shape = w.shape(scores);
  const std::int64_t limit = w.integer("box_limit");
  if (shape[1] >= 0 && shape[2] >= 0 && shape[1] * shape[2] <= limit) return scores;
  const std::string rows = w.reshape(scores, {0, -1});
  const Names best = largest(w, rows, w.op("Min", {w.sizes(rows, 1, 2), w.list({limit})}));
  const std::string none =
      w.op("Expand", {w.like(rows, -std::numeric_limits<double>::infinity()), w.op("Shape", {rows})});
  return w.op("Reshape",
              {w.op("ScatterElements", {none, best[1], best[0]}, {{"axis", 1}}), w.op("Shape", {scores})});
}

Names write_nms(LayerWriter& w) {
  std::string boxes = w.cast(w.input(0), DType::f32);
  if (w.rank(w.input(1)) != 3) refuse("its scores must be [batch, boxes, classes]");
  const std::string scores = w.transpose(within_box_limit(w, w.cast(w.input(1), DType::f32)), {0, 2, 1});
  const bool is_per_class = w.rank(boxes) == 4;
  const std::string box_count = w.sizes(scores, 2, 3);
  // In ONNX all classes share their boxes, so there each class of each image is an image of one class.
  if (is_per_class) {
    boxes =
        w.op("Expand", {w.transpose(boxes, {0, 2, 1, 3}), w.join({w.op("Shape", {scores}), w.list({4})})});
    boxes = w.op("Reshape", {boxes, w.join({w.list({-1}), box_count, w.list({4})})});
  }
  const auto threshold = [&](int index) {
    return w.has_input(index) ? w.cast(w.input(index), DType::f32) : w.like(scores, 0);
  };
  std::string chosen =
      w.op("NonMaxSuppression",
           {boxes, is_per_class ? w.op("Reshape", {scores, w.join({w.list({-1, 1}), box_count})}) : scores,
            w.shape_input(2), threshold(3), threshold(4)},
           {{"center_point_box", w.integer("box_format")}});
  const auto column = [&](std::int64_t index) {
    return w.op("Gather", {chosen, w.list({index})}, {{"axis", 1}});
  };
  if (is_per_class) {
    const std::string classes = w.size(scores, 1);
    chosen = w.op("Concat", {w.op("Div", {column(0), classes}), w.op("Mod", {column(0), classes}), column(2)},
                  {{"axis", 1}});
  }

  // By image, and within one by score.
  const std::string count = w.sizes(chosen, 0, 1);
  chosen = w.op("Gather", {chosen, largest(w, w.op("GatherND", {scores, chosen}), count)[1]});
  chosen = w.op("Gather", {chosen, largest(w, w.op("Neg", {w.reshape(column(0), {-1})}), count)[1]});
  return {as_indices(w, chosen), w.cast(w.size(chosen, 0), DType::i32)};
}

}  // namespace

LayerFunctions selection_layers() {
  return {{LayerType::kGATHER, write_gather},
          {LayerType::kNMS, write_nms},
          {LayerType::kNON_ZERO, write_non_zero},
          {LayerType::kSCATTER, write_scatter},
          {LayerType::kTOPK, write_top_k}};
}

}  // namespace ingot::trt
