// The layers that work on the last axes of pictures and volumes.
#include <algorithm>

#include "layer_writer.h"

namespace ingot::trt {
namespace {

using nvinfer1::PaddingMode;
using nvinfer1::PoolingType;

// TensorRT takes any number of axes before the channels, and ONNX one.
std::string with_one_batch_axis(LayerWriter& w, int spatial_axes,
                                const std::function<std::string(const std::string&)>& apply) {
  const std::string x = w.input(0);
  const int leading = w.rank(x) - spatial_axes - 1;
  if (leading < 0) refuse("its input has {} axes, too few for a window of {}", w.rank(x), spatial_axes);
  if (leading == 1) return apply(x);
  const std::string y = apply(w.op("Reshape", {x, w.join({w.list({-1}), w.sizes(x, leading, w.rank(x))})}));
  return w.op("Reshape", {y, w.join({w.sizes(x, 0, leading), w.sizes(y, 1, w.rank(y))})});
}

bool pads_to_same_size(PaddingMode mode) {
  return mode == PaddingMode::kSAME_UPPER || mode == PaddingMode::kSAME_LOWER;
}

// What lies before and after one axis, so that ONNX's rounding gives TensorRT's size.
std::pair<std::int64_t, std::int64_t> padding_of(const LayerWriter& w, std::size_t axis) {
  const auto mode = w.choice<PaddingMode>("padding_mode");
  const bool is_caffes = mode == PaddingMode::kCAFFE_ROUND_DOWN || mode == PaddingMode::kCAFFE_ROUND_UP;
  const std::int64_t size = w.integers("window")[axis];
  const std::int64_t stride = w.integers("stride")[axis];
  const std::int64_t before = w.integers("pre_padding")[axis];
  const std::int64_t after = w.integers("post_padding")[axis];
  if (w.layer.type == LayerType::kDECONVOLUTION) {
    if (!pads_to_same_size(mode)) return {before, after};
    const std::int64_t total =
        std::max<std::int64_t>((size - 1) * w.integers("dilation")[axis] + 1 - stride, 0);
    const std::int64_t first = mode == PaddingMode::kSAME_UPPER ? total / 2 : total - total / 2;
    return {first, total - first};
  }
  // Caffe's pools drop a window that would begin in the padding. `ceil_mode` rounds up, and does that too.
  if (is_caffes && w.layer.type == LayerType::kPOOLING) return {before, std::min(before, size - 1)};
  const bool rounds_up = mode == PaddingMode::kEXPLICIT_ROUND_UP || mode == PaddingMode::kCAFFE_ROUND_UP;
  return {before, (is_caffes ? before : after) + (rounds_up ? stride - 1 : 0)};
}

Attributes window_attributes(const LayerWriter& w) {
  const Shape window = w.integers("window");
  for (const char* key : {"stride", "dilation", "pre_padding", "post_padding"}) {
    if (w.integers(key).size() != window.size())
      refuse("its window has {} axes, and its {} {}", window.size(), key, w.integers(key).size());
  }
  Attributes attributes = {{"kernel_shape", window}, {"strides", w.integers("stride")}};
  const auto mode = w.choice<PaddingMode>("padding_mode");
  if (pads_to_same_size(mode) && w.layer.type != LayerType::kDECONVOLUTION) {
    attributes["auto_pad"] = mode == PaddingMode::kSAME_UPPER ? "SAME_UPPER" : "SAME_LOWER";
    return attributes;
  }
  Shape pads(2 * window.size());
  for (std::size_t axis = 0; axis < window.size(); ++axis)
    std::tie(pads[axis], pads[window.size() + axis]) = padding_of(w, axis);
  attributes["pads"] = pads;
  return attributes;
}

Names write_convolution(LayerWriter& w) {
  const bool is_transposed = w.layer.type == LayerType::kDECONVOLUTION;
  const Shape window = w.integers("window");
  const std::int64_t maps = w.integer("maps");
  const std::int64_t groups = w.integer("groups");
  Attributes attributes = window_attributes(w);
  attributes["dilations"] = w.integers("dilation");
  attributes["group"] = groups;
  return {with_one_batch_axis(w, static_cast<int>(window.size()), [&](const std::string& x) {
    const std::int64_t channels = w.shape(x)[1];
    if (channels < 0) refuse("the channels of its input must be fixed");
    if (groups <= 0 || channels % groups != 0 || maps % groups != 0)
      refuse("{} groups do not divide its {} inputs and {} outputs", groups, channels, maps);
    Shape shape = is_transposed ? Shape{channels, maps / groups} : Shape{maps, channels / groups};
    shape.insert(shape.end(), window.begin(), window.end());
    const std::string kernel =
        w.has_input(1) ? w.op("Reshape", {w.input(1), w.list(shape)}) : w.weights("kernel", shape);
    const std::string bias =
        w.has_input(2) ? w.op("Reshape", {w.input(2), w.list({maps})}) : w.weights("bias", {maps});
    if (kernel.empty()) refuse("it has no kernel weights");
    return w.op(is_transposed ? "ConvTranspose" : "Conv", w.unified({x, kernel, bias}), attributes);
  })};
}

// A window that lies wholly in the padding gives zero.
std::string average_pool(LayerWriter& w, const std::string& x, Attributes attributes) {
  const Shape window = w.integers("window");
  const Shape pads = attributes.contains("pads") ? attributes["pads"].integers : Shape();
  bool may_be_empty = false;
  for (std::size_t i = 0; i < pads.size(); ++i)
    may_be_empty = may_be_empty || pads[i] >= window[i % window.size()];
  const bool excludes_padding = w.integer("excludes_padding") != 0;
  attributes["count_include_pad"] = !excludes_padding || may_be_empty;
  const std::string average = w.op("AveragePool", {x}, attributes);
  if (!excludes_padding || !may_be_empty) return average;
  const std::string ones = w.op("Expand", {w.like(x, 1), w.join({w.list({1, 1}), w.sizes(x, 2, w.rank(x))})});
  const std::string share = w.op("AveragePool", {ones}, attributes);
  return w.op("Div", {average, w.op("Where", {w.op("Equal", {share, w.like(x, 0)}), w.like(x, 1), share})});
}

Names write_pooling(LayerWriter& w) {
  Attributes attributes = window_attributes(w);
  attributes["ceil_mode"] = w.choice<PaddingMode>("padding_mode") == PaddingMode::kCAFFE_ROUND_UP;
  return {with_one_batch_axis(w, static_cast<int>(w.integers("window").size()), [&](const std::string& x) {
    const auto kind = w.choice<PoolingType>("kind");
    if (kind == PoolingType::kMAX) return w.op("MaxPool", {x}, attributes);
    const std::string average = average_pool(w, x, attributes);
    if (kind == PoolingType::kAVERAGE) return average;
    const double blend = w.real("blend");
    return w.op("Add", {w.op("Mul", {w.op("MaxPool", {x}, attributes), w.like(x, 1 - blend)}),
                        w.op("Mul", {average, w.like(x, blend)})});
  })};
}

Names write_lrn(LayerWriter& w) {
  const Attributes attributes = {{"size", w.integer("size")},
                                 {"alpha", w.real("alpha")},
                                 {"beta", w.real("beta")},
                                 {"bias", w.real("k")}};
  return {with_one_batch_axis(w, 2, [&](const std::string& x) { return w.op("LRN", {x}, attributes); })};
}

Names write_padding(LayerWriter& w) {
  Shape pads = w.integers("pre_padding");
  Shape axes;
  for (std::int64_t axis = -std::ssize(pads); axis < 0; ++axis) axes.push_back(axis);
  for (const std::int64_t after : w.integers("post_padding")) pads.push_back(after);
  return {w.op("Pad", {w.input(0), w.list(pads), "", w.list(axes)})};
}

Names write_resize(LayerWriter& w) {
  const std::string x = w.input(0);
  std::string coordinates = w.named("coordinates", {"align_corners", "asymmetric", "half_pixel"});
  if (coordinates == "half_pixel" && w.integer("selector") != 0) coordinates = "pytorch_half_pixel";
  const Attributes attributes = {
      {"mode", w.named("mode", {"nearest", "linear", "cubic"})},
      {"coordinate_transformation_mode", coordinates},
      {"nearest_mode", w.named("rounding", {"round_prefer_ceil", "round_prefer_floor", "floor", "ceil"})},
      {"cubic_coeff_a", w.real("cubic_coeff")},
      {"exclude_outside", w.integer("exclude_outside")}};
  if (w.has_input(1) || !w.layer.get("shape").empty()) {
    const std::string sizes = w.has_input(1) ? w.shape_input(1) : w.list(w.integers("shape"));
    return {w.op("Resize", {x, "", "", w.join({w.sizes(x, 0, w.batch_axes), sizes})}, attributes)};
  }
  const auto scales = std::make_shared<std::vector<float>>(w.batch_axes, 1.0F);
  for (const double scale : w.layer.get("scales")) scales->push_back(static_cast<float>(scale));
  if (w.layer.get("scales").empty()) return {x};
  const Tensor tensor({scales->data(), DType::f32, {std::ssize(*scales)}}, scales);
  return {w.op("Resize", {x, "", w.network.add_constant(tensor)}, attributes)};
}

Names write_grid_sample(LayerWriter& w) {
  const std::string padding = w.named("sample_mode", {"zeros", "wrap", "border", "zeros", "reflection"});
  return {w.op("GridSample", w.batched(w.unified({w.input(0), w.input(1)})),
               {{"mode", w.named("mode", {"nearest", "linear", "cubic"})},
                {"align_corners", w.integer("align_corners")},
                {"padding_mode", padding}})};
}

}  // namespace

LayerFunctions window_layers() {
  return {{LayerType::kCONVOLUTION, write_convolution},
          {LayerType::kDECONVOLUTION, write_convolution},
          {LayerType::kGRID_SAMPLE, write_grid_sample},
          {LayerType::kLRN, write_lrn},
          {LayerType::kPADDING, write_padding},
          {LayerType::kPOOLING, write_pooling},
          {LayerType::kRESIZE, write_resize}};
}

}  // namespace ingot::trt
