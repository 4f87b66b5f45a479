#include "formats.h"

#include <algorithm>
#include <numeric>

namespace ingot::trt {
namespace {

using nvinfer1::TensorFormat;

// The channels are padded to whole vectors. Either they all come last, or only each vector does.
struct FormatRule {
  TensorFormat format;
  const char* name;
  int vector;
  bool has_channels_last;
  int spatial_axes = 2;
};

constexpr FormatRule kFormatRules[] = {
    {TensorFormat::kCHW2, "CHW2", 2, false},         {TensorFormat::kHWC8, "HWC8", 8, true},
    {TensorFormat::kCHW4, "CHW4", 4, false},         {TensorFormat::kCHW16, "CHW16", 16, false},
    {TensorFormat::kCHW32, "CHW32", 32, false},      {TensorFormat::kDHWC8, "DHWC8", 8, true, 3},
    {TensorFormat::kCDHW32, "CDHW32", 32, false, 3}, {TensorFormat::kHWC, "HWC", 1, true},
    {TensorFormat::kHWC16, "HWC16", 16, true},       {TensorFormat::kDHWC, "DHWC", 1, true, 3},
};

const FormatRule& rule_of(TensorFormat format) {
  const FormatRule* rule = std::ranges::find(kFormatRules, format, &FormatRule::format);
  if (rule == std::end(kFormatRules)) refuse("Ingot has no tensor format {}", static_cast<int>(format));
  return *rule;
}

std::int64_t channel_axis(const FormatRule& rule, const Shape& shape) {
  return std::ssize(shape) - 1 - rule.spatial_axes;
}

bool suits(const FormatRule& rule, const Shape& shape) {
  return channel_axis(rule, shape) >= 0 && shape[channel_axis(rule, shape)] > 0;
}

// Every format is [batch, groups, pixels, width], and the linear one is [batch, channels, pixels].
struct Grouping {
  Grouping(const Port& port, const Shape& shape) {
    const FormatRule& rule = rule_of(port.format);
    const auto axis = shape.begin() + channel_axis(rule, shape);
    batch = std::reduce(shape.begin(), axis, std::int64_t{1}, std::multiplies());
    pixels = std::reduce(axis + 1, shape.end(), std::int64_t{1}, std::multiplies());
    channels = *axis;
    const std::int64_t vectors = (channels + rule.vector - 1) / rule.vector;
    groups = rule.has_channels_last ? 1 : vectors;
    width = vectors * rule.vector / groups;
  }
  Shape linear() const { return {batch, channels, pixels}; }
  Shape formatted() const { return {batch, groups, pixels, width}; }

  std::int64_t batch = 0;
  std::int64_t channels = 0;
  std::int64_t pixels = 0;
  std::int64_t groups = 0;
  std::int64_t width = 0;
};

Context rearranger(const Port& port, const std::string& device, bool packs) {
  Grouping sizes(port, port.shape);
  sizes.batch = sizes.pixels = -1;
  const std::int64_t padded = sizes.groups * sizes.width;
  Network net;
  const auto swapped = [&](const std::string& x) {
    return net.add("Transpose", {x}, {{"perm", Shape{0, 1, 3, 2}}});
  };
  std::string x = net.add_input("x", to_native(port.type), packs ? sizes.linear() : sizes.formatted());
  if (packs) {
    x = net.add("Pad", {x, net.add_integers({0, 0, 0, 0, padded - sizes.channels, 0})});
    x = swapped(net.add("Reshape", {x, net.add_integers({0, sizes.groups, sizes.width, -1})}));
  } else {
    x = net.add("Reshape", {swapped(x), net.add_integers({0, padded, -1})});
    x = net.add("Slice",
                {x, net.add_integers({0}), net.add_integers({sizes.channels}), net.add_integers({1})});
  }
  net.add_output(x, "y");
  return load(net.to_onnx(), {.device = device, .effort = 0}).create_context();
}

// Ingot allocates device memory only for an output. This one has a byte for each row of an empty input.
Context allocator(const std::string& device) {
  Network net;
  const std::string rows = net.add("Shape", {net.add_input("x", DType::u8, {-1, 0})}, {{"end", 1}});
  net.add_output(net.add("Expand", {net.add_scalar(0, DType::u8), rows}), "y");
  return load(net.to_onnx(), {.device = device, .effort = 0}).create_context();
}

void rearrange(Context& context, const TensorView& from, const TensorView& to, void* stream) {
  if (from.count() == 0) return;
  context.bind("x", from);
  context.bind_output("y", to);
  context.enqueue(stream);
}

}  // namespace

TensorFormat choose_format(std::uint32_t allowed, const std::string& tensor, const Shape& shape) {
  const auto is_allowed = [&](TensorFormat format) { return (allowed >> static_cast<int>(format) & 1) != 0; };
  if (is_allowed(TensorFormat::kLINEAR)) return TensorFormat::kLINEAR;
  for (const FormatRule& rule : kFormatRules) {
    if (is_allowed(rule.format) && suits(rule, shape)) return rule.format;
  }
  refuse(
      "Ingot has none of the formats that '{}' allows for the shape {}; a format must not be the DLA's, and "
      "needs a fixed number of channels",
      tensor, shape_text(shape));
}

void set_format(Port& port, TensorFormat format) {
  if (format == TensorFormat::kLINEAR) return;
  const FormatRule& rule = rule_of(format);
  if (!suits(rule, port.shape)) refuse("'{}' cannot have the format {}", port.name, rule.name);
  port.format = format;
  port.format_text = fmt::format("{} format (k{})",
                                 rule.has_channels_last ? "Channel major" : "Channel vectorized", rule.name);
  port.vector_size = rule.vector;
  port.vectorized_axis = rule.vector > 1 ? static_cast<int>(channel_axis(rule, port.shape)) : -1;
}

Shape strides_in_format(const Port& port, Shape shape) {
  std::vector<std::size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  if (port.format != TensorFormat::kLINEAR) {
    const FormatRule& rule = rule_of(port.format);
    const std::int64_t axis = channel_axis(rule, shape);
    shape[axis] = (shape[axis] + rule.vector - 1) / rule.vector;
    if (rule.has_channels_last) std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  }
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride = stride < 0 || shape[*axis] < 0 ? -1 : stride * shape[*axis];
  }
  return strides;
}

std::size_t bytes_in_format(const Port& port, const TensorView& linear) {
  if (port.format == TensorFormat::kLINEAR) return linear.bytes();
  return TensorView{nullptr, linear.dtype, Grouping(port, linear.shape).formatted()}.bytes();
}

Reformatter::Reformatter(const Port& port, const std::string& device)
    : port_(port), rearranger_(rearranger(port, device, !port.is_input)), allocator_(allocator(device)) {}

void* Reformatter::staging_of(std::size_t bytes, void* stream) {
  const std::size_t held = staging_.empty() ? 0 : staging_.back().bytes();
  if (bytes > held) {
    allocator_.bind("x", {nullptr, DType::u8, {static_cast<std::int64_t>(std::max(bytes, 2 * held)), 0}});
    allocator_.enqueue(stream);
    staging_.push_back(allocator_.take_output("y"));
  }
  return staging_.empty() ? nullptr : staging_.back().data;
}

void Reformatter::unpack(const TensorView& formatted, void* linear, void* stream) {
  const Grouping sizes(port_, formatted.shape);
  rearrange(rearranger_, {formatted.data, formatted.dtype, sizes.formatted()},
            {linear, formatted.dtype, sizes.linear()}, stream);
}

void Reformatter::pack(const void* linear, const TensorView& formatted, void* stream) {
  const Grouping sizes(port_, formatted.shape);
  rearrange(rearranger_, {linear, formatted.dtype, sizes.linear()},
            {formatted.data, formatted.dtype, sizes.formatted()}, stream);
}

}  // namespace ingot::trt
