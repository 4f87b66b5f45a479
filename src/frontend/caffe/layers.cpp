// Each type of layer, as ONNX operators.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "frontend/caffe/layer.h"

namespace ingot::caffe {
namespace {

// ---- Windows

// "kernel_size", or "kernel_h" and "kernel_w".
Shape per_axis(const Field& settings, const std::string& key, const std::string& stem, std::size_t axes,
               std::optional<std::int64_t> fallback) {
  Shape sizes = settings.integers(key);
  if (settings.has(stem + "_h") || settings.has(stem + "_w"))
    sizes = {settings.integer(stem + "_h", fallback), settings.integer(stem + "_w", fallback)};
  if (sizes.size() <= 1) sizes.assign(axes, settings.integer(key, fallback));
  if (sizes.size() != axes) fail(Code::bad_model, "{} has {} sizes for {} axes", key, sizes.size(), axes);
  return sizes;
}

std::size_t spatial_axes(const Layer& layer) {
  if (layer.rank() < 3) fail(Code::bad_model, "its bottom has {} axes, and so no picture", layer.rank());
  return layer.rank() - 2;
}

Attributes window_of(const Field& settings, std::size_t axes) {
  const Shape before = per_axis(settings, "pad", "pad", axes, 0);
  Shape pads = before;
  pads.insert(pads.end(), before.begin(), before.end());
  return {{"kernel_shape", per_axis(settings, "kernel_size", "kernel", axes, std::nullopt)},
          {"strides", per_axis(settings, "stride", "stride", axes, 1)},
          {"pads", pads}};
}

template <bool kIsTransposed, bool kIsDepthwise = false>
Tensors convolution(Layer& layer) {
  const Field& settings = layer["convolution_param"];
  const std::size_t axes = spatial_axes(layer);
  if (layer.axis(settings.integer("axis", 1)) != 1) fail(Code::unsupported, "its channels are not axis 1");
  const std::int64_t channels = layer.shape()[1];
  const std::int64_t filters = settings.integer("num_output");
  const std::int64_t groups = settings.integer("group", kIsDepthwise ? channels : 1);
  if (groups <= 0 || channels % groups != 0 || filters % groups != 0)
    fail(Code::bad_model, "{} groups do not divide its {} channels and {} outputs", groups, channels,
         filters);
  Attributes attributes = window_of(settings, axes);
  attributes["dilations"] = per_axis(settings, "dilation", "dilation", axes, 1);
  attributes["group"] = groups;

  Shape shape = kIsTransposed ? Shape{channels, filters / groups} : Shape{filters, channels / groups};
  std::ranges::copy(attributes["kernel_shape"].integers, std::back_inserter(shape));
  const std::string kernel = layer.next_weight(shape);
  const std::string bias = settings.flag("bias_term", true) ? layer.next_weight({filters}) : "";
  Tensors tops;
  for (const std::string& x : layer.bottoms())
    tops.push_back(layer.add(kIsTransposed ? "ConvTranspose" : "Conv", {x, kernel, bias}, attributes));
  return tops;
}

Tensors pooling(Layer& layer) {
  const Field& settings = layer["pooling_param"];
  const bool is_average = settings.choice("pool", {"MAX", "AVE"}) == 1;
  const bool rounds_up = settings.flag("ceil_mode", settings.choice("round_mode", {"CEIL", "FLOOR"}) == 0);
  if (settings.flag("global_pooling")) {
    if (settings.integer("pad", 0) != 0 || settings.integer("stride", 1) != 1)
      fail(Code::bad_model, "a global pool has no padding and no stride");
    return {layer.add(is_average ? "GlobalAveragePool" : "GlobalMaxPool", {layer.bottom()})};
  }
  Attributes attributes = window_of(settings, spatial_axes(layer));
  attributes["ceil_mode"] = rounds_up;
  if (is_average) attributes["count_include_pad"] = 1;
  return {layer.add(is_average ? "AveragePool" : "MaxPool", {layer.bottom()}, attributes)};
}

Tensors inner_product(Layer& layer) {
  const Field& settings = layer["inner_product_param"];
  const int axis = layer.axis(settings.integer("axis", 1));
  const Shape shape = layer.shape();
  const std::int64_t depth =
      std::reduce(shape.begin() + axis, shape.end(), std::int64_t{1}, std::multiplies());
  const std::int64_t outputs = settings.integer("num_output");
  Shape rows(axis, 0);
  rows.push_back(depth);
  const std::string weight = settings.flag("transpose")
                                 ? layer.next_weight({depth, outputs})
                                 : layer.add("Transpose", {layer.next_weight({outputs, depth})});
  const std::string y =
      layer.add("MatMul", {layer.add("Reshape", {layer.bottom(), layer.integers(rows)}), weight});
  return {settings.flag("bias_term", true) ? layer.add("Add", {y, layer.next_weight({outputs})}) : y};
}

// ---- Norms

Tensors local_response_norm(Layer& layer) {
  const Field& settings = layer["lrn_param"];
  const std::int64_t size = settings.integer("local_size", 5);
  const double alpha = settings.real("alpha", 1);
  const double beta = settings.real("beta", 0.75);
  const double k = settings.real("k", 1);
  const std::string& x = layer.bottom();
  if (settings.choice("norm_region", {"ACROSS_CHANNELS", "WITHIN_CHANNEL"}) == 0)
    return {layer.add("LRN", {x}, {{"size", size}, {"alpha", alpha}, {"beta", beta}, {"bias", k}})};
  // Caffe does not use k here.
  const std::string mean =
      layer.add("AveragePool", {layer.add("Mul", {x, x})},
                {{"kernel_shape", Shape(2, size)}, {"pads", Shape(4, size / 2)}, {"count_include_pad", 1}});
  const std::string base = layer.add("Add", {layer.add("Mul", {mean, layer.scalar(alpha)}), layer.scalar(1)});
  return {layer.add("Mul", {x, layer.add("Pow", {base, layer.scalar(-beta)})})};
}

// The shape that lines up with a bottom's axes from `axis` on.
Shape lined_up(Shape shape, const Layer& layer, int axis) {
  if (axis + std::ssize(shape) > layer.rank()) fail(Code::bad_model, "its operand has too many axes");
  shape.resize(layer.rank() - axis, 1);
  return shape;
}

Tensors batch_norm(Layer& layer) {
  const Field& settings = layer["batch_norm_param"];
  if (!settings.flag("use_global_stats", true))
    fail(Code::unsupported, "it takes its statistics from the batch; set use_global_stats");
  const Shape channels = {layer.shape()[layer.axis(1)]};
  std::vector<double> shifts = layer.next_blob(channels).reals();
  std::vector<double> scales = layer.next_blob(channels).reals();
  // The statistics are sums, and this is how many.
  const double count = layer.next_blob({1}).reals().front();
  const double share = count == 0 ? 0 : 1 / count;
  const double epsilon = settings.real("eps", 1e-5);
  for (std::size_t i = 0; i < scales.size(); ++i) {
    scales[i] = 1 / std::sqrt(scales[i] * share + epsilon);
    shifts[i] *= -share * scales[i];
  }
  const auto per_channel = [&](const std::vector<double>& values) {
    return layer.constant(Array::from_reals(DType::f32, lined_up(channels, layer, 1), values));
  };
  return {layer.add("Add", {layer.add("Mul", {layer.bottom(), per_channel(scales)}), per_channel(shifts)})};
}

// Scale and Bias take their operand from a second bottom, or from their weights.
Tensors with_operand(Layer& layer, const Field& settings, const std::string& op) {
  const int axis = layer.axis(settings.integer("axis", 1));
  const std::int64_t count = settings.integer("num_axes", 1);
  const bool is_given = layer.bottoms().size() > 1;
  Shape shape = layer.shape(is_given ? 1 : 0);
  if (!is_given) {
    shape.erase(shape.begin(), shape.begin() + axis);
    if (count > std::ssize(shape)) fail(Code::bad_model, "num_axes is {}, which is too many", count);
    if (count >= 0) shape.resize(count);
  }
  const Shape wide = lined_up(shape, layer, axis);
  const auto widened = [&](const std::string& x) { return layer.add("Reshape", {x, layer.integers(wide)}); };
  const std::string y =
      layer.add(op, {layer.bottom(), widened(is_given ? layer.bottom(1) : layer.next_weight(shape))});
  return {settings.flag("bias_term") ? layer.add("Add", {y, widened(layer.next_weight(shape))}) : y};
}

Tensors scale(Layer& layer) { return with_operand(layer, layer["scale_param"], "Mul"); }
Tensors bias(Layer& layer) { return with_operand(layer, layer["bias_param"], "Add"); }

Tensors softmax(Layer& layer) {
  return {layer.add("Softmax", {layer.bottom()}, {{"axis", layer["softmax_param"].integer("axis", 1)}})};
}

// ---- Element by element

Tensors relu(Layer& layer) {
  const double slope = layer["relu_param"].real("negative_slope", 0);
  return {slope == 0 ? layer.add("Relu", {layer.bottom()})
                     : layer.add("LeakyRelu", {layer.bottom()}, {{"alpha", slope}})};
}

Tensors prelu(Layer& layer) {
  const std::int64_t slopes = layer["prelu_param"].flag("channel_shared") ? 1 : layer.shape()[layer.axis(1)];
  const Array slope = layer.next_blob({slopes}).reshaped(lined_up({slopes}, layer, 1));
  return {layer.add("PRelu", {layer.bottom(), layer.constant(slope)})};
}

Tensors elu(Layer& layer) {
  return {layer.add("Elu", {layer.bottom()}, {{"alpha", layer["elu_param"].real("alpha", 1)}})};
}

Tensors relu6(Layer& layer) {
  return {layer.add("Clip", {layer.bottom(), layer.scalar(0), layer.scalar(6)})};
}

Tensors power(Layer& layer) {
  const Field& settings = layer["power_param"];
  const std::string scaled = layer.add("Mul", {layer.bottom(), layer.scalar(settings.real("scale", 1))});
  const std::string base = layer.add("Add", {scaled, layer.scalar(settings.real("shift", 0))});
  const double exponent = settings.real("power", 1);
  return {exponent == 1 ? base : layer.add("Pow", {base, layer.scalar(exponent)})};
}

Tensors eltwise(Layer& layer) {
  constexpr const char* kOperators[] = {"Mul", "Add", "Max"};
  const Field& settings = layer["eltwise_param"];
  const char* op = kOperators[settings.choice("operation", {"PROD", "SUM", "MAX"}, 1)];
  const std::vector<double> factors = settings.reals("coeff");
  if (!factors.empty() && factors.size() != layer.bottoms().size())
    fail(Code::bad_model, "it needs one coeff for each bottom");
  const auto term = [&](std::size_t i) {
    return factors.empty() ? layer.bottom(i) : layer.add("Mul", {layer.bottom(i), layer.scalar(factors[i])});
  };
  std::string result = term(0);
  for (std::size_t i = 1; i < layer.bottoms().size(); ++i) result = layer.add(op, {result, term(i)});
  return {result};
}

// ---- Moving

Tensors pass_on(Layer& layer) { return Tensors(layer.top_count(), layer.bottom()); }

Tensors concat(Layer& layer) {
  const Field& settings = layer["concat_param"];
  return {layer.add("Concat", layer.bottoms(),
                    {{"axis", settings.integer("axis", settings.integer("concat_dim", 1))}})};
}

std::string part_of(Layer& layer, const std::string& x, int axis, std::int64_t begin, std::int64_t end) {
  if (begin < 0 || begin >= end || end > layer.shape()[axis])
    fail(Code::bad_model, "it takes {} to {} of axis {} of {}", begin, end, axis, bracketed(layer.shape()));
  return layer.add("Slice", {x, layer.integers({begin}), layer.integers({end}), layer.integers({axis})});
}

Tensors slice(Layer& layer) {
  const Field& settings = layer["slice_param"];
  const int axis = layer.axis(settings.integer("axis", settings.integer("slice_dim", 1)));
  const std::int64_t size = layer.shape()[axis];
  const auto count = static_cast<std::int64_t>(layer.top_count());
  Sizes ends = settings.integers("slice_point");
  if (ends.empty()) {
    if (count == 0 || size % count != 0) fail(Code::bad_model, "{} tops do not divide {}", count, size);
    for (std::int64_t i = 1; i < count; ++i) ends.push_back(i * size / count);
  }
  ends.push_back(size);
  Tensors tops;
  for (std::size_t i = 0; i < ends.size(); ++i)
    tops.push_back(part_of(layer, layer.bottom(), axis, i == 0 ? 0 : ends[i - 1], ends[i]));
  return tops;
}

Tensors crop(Layer& layer) {
  const Field& settings = layer["crop_param"];
  const int first = layer.axis(settings.integer("axis", 2));
  if (layer.rank(1) != layer.rank()) fail(Code::bad_model, "its bottoms differ in rank");
  const Shape offsets = per_axis(settings, "offset", "offset", layer.rank() - first, 0);
  std::string y = layer.bottom();
  for (int axis = std::max(first, 1); axis < layer.rank(); ++axis)
    y = part_of(layer, y, axis, offsets[axis - first], offsets[axis - first] + layer.shape(1)[axis]);
  return {y};
}

// Puts `sizes` in the place of the axes from `begin` up to `end`.
Tensors reshaped(Layer& layer, std::int64_t begin, std::int64_t end, const Shape& sizes) {
  const Shape shape = layer.shape();
  if (begin < 0 || begin > end || end > layer.rank()) fail(Code::bad_model, "its axes are out of range");
  Shape result(begin, 0);
  result.insert(result.end(), sizes.begin(), sizes.end());
  result.insert(result.end(), shape.begin() + end, shape.end());
  return {layer.add("Reshape", {layer.bottom(), layer.integers(result)})};
}

Tensors flatten(Layer& layer) {
  const Field& settings = layer["flatten_param"];
  return reshaped(layer, layer.axis(settings.integer("axis", 1)),
                  layer.axis(settings.integer("end_axis", -1)) + 1, {-1});
}

Tensors reshape(Layer& layer) {
  const Field& settings = layer["reshape_param"];
  const std::int64_t axis = settings.integer("axis", 0);
  const std::int64_t begin = axis < 0 ? axis + layer.rank() + 1 : axis;
  const std::int64_t count = settings.integer("num_axes", -1);
  return reshaped(layer, begin, count == -1 ? layer.rank() : begin + count,
                  settings["shape"].integers("dim"));
}

Tensors permute(Layer& layer) {
  Shape order = layer["permute_param"].integers("order");
  for (int axis = 0; axis < layer.rank(); ++axis) {
    if (std::ranges::find(order, axis) == order.end()) order.push_back(axis);
  }
  return {layer.add("Transpose", {layer.bottom()}, {{"perm", order}})};
}

}  // namespace

Translator find_translator(const std::string& type) {
  static const std::map<std::string, Translator> kTranslators = {
      {"absval", [](Layer& layer) { return Tensors{layer.add("Abs", {layer.bottom()})}; }},
      {"batchnorm", batch_norm},
      {"bias", bias},
      {"bnll", [](Layer& layer) { return Tensors{layer.add("Softplus", {layer.bottom()})}; }},
      {"concat", concat},
      {"convolution", convolution<false>},
      {"convolutiondepthwise", convolution<false, true>},
      {"crop", crop},
      {"deconvolution", convolution<true>},
      {"depthwiseconvolution", convolution<false, true>},
      {"dropout", pass_on},
      {"eltwise", eltwise},
      {"elu", elu},
      {"flatten", flatten},
      {"innerproduct", inner_product},
      {"lrn", local_response_norm},
      {"permute", permute},
      {"pooling", pooling},
      {"power", power},
      {"prelu", prelu},
      {"relu", relu},
      {"relu6", relu6},
      {"reshape", reshape},
      {"scale", scale},
      {"sigmoid", [](Layer& layer) { return Tensors{layer.add("Sigmoid", {layer.bottom()})}; }},
      {"silence", pass_on},
      {"slice", slice},
      {"softmax", softmax},
      {"split", pass_on},
      {"tanh", [](Layer& layer) { return Tensors{layer.add("Tanh", {layer.bottom()})}; }},
  };
  std::string key;
  for (const unsigned char letter : type) {
    if (letter != '_') key += static_cast<char>(std::tolower(letter));
  }
  const auto found = kTranslators.find(key);
  return found == kTranslators.end() ? nullptr : found->second;
}

}  // namespace ingot::caffe
