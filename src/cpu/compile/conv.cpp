// Convolutions and pooling.
#include <algorithm>

#include "base/math.h"
#include "cpu/compile/emit.h"
#include "cpu/compile/packing.h"
#include "cpu/compile/product_output.h"
#include "cpu/kernels/byte_product.h"
#include "cpu/kernels/winograd.h"
#include "ir/build.h"

namespace ingot::cpu {
namespace {

// A window's input, as its kernel sees it.
struct WindowSource {
  plan::Address address;
  Layout layout;  // [batch, channels, spatial...]
  Window window;
};

WindowConfig write_window(const WindowSource& source, const Dims& output_shape, LaunchWriter& launch) {
  constexpr int kAxes = WindowConfig::kAxes;
  Dims input_size(kAxes, 1);
  Dims input_stride(kAxes, 0);
  Dims output_size(kAxes, 1);
  Dims pad_begin(kAxes, 0);
  WindowConfig config{.size = {1, 1, 1}, .stride = {1, 1, 1}, .dilation = {1, 1, 1}};
  const Window& window = source.window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int place = kAxes - window.rank() + axis;
    input_size[place] = source.layout.shape[axis + 2];
    input_stride[place] = source.layout.strides[axis + 2];
    output_size[place] = output_shape[axis + 2];
    pad_begin[place] = window.pad_begin[axis];
    config.size[place] = static_cast<std::int32_t>(window.size[axis]);
    config.stride[place] = static_cast<std::int32_t>(window.stride[axis]);
    config.dilation[place] = static_cast<std::int32_t>(window.dilation[axis]);
  }
  config.input = launch.address(source.address);
  config.batch = launch.size(source.layout.shape[0]);
  config.batch_stride = launch.size(source.layout.strides[0]);
  config.input_size = launch.sizes(input_size);
  config.input_stride = launch.sizes(input_stride);
  config.output_size = launch.sizes(output_size);
  config.pad_begin = launch.sizes(pad_begin);
  return config;
}

// [channels, 1, window...] -> [window..., channels]
plan::Address taps_by_channel(const Operand& weights, BlockBuilder& block) {
  if (weights.constant) return block.weight(move_axis(weights.constant, 0, -1));
  AxisOrder order = row_major(weights.layout.rank());
  std::rotate(order.begin(), order.begin() + 1, order.end());
  Operand copy = block.scratch_tensor(DType::f32, weights.layout.shape);
  copy.layout = Layout::dense(weights.layout.shape, order);
  emit_map(Map(weights.layout.shape, Program::copy(DType::f32), DType::f32), {&weights, 1}, copy, block);
  return block.address(copy);
}

void emit_channelwise(std::string_view name, ChannelwiseConfig::Kind kind, const Window& window,
                      const Task& task, BlockBuilder& block) {
  const bool has_weights = kind == ChannelwiseConfig::Kind::convolution;
  const plan::Address weights = has_weights ? taps_by_channel(task.inputs[1], block) : plan::Address();
  const Operand& input = task.inputs[0];
  const Dims& shape = task.outputs[0].layout.shape;

  const ProductOutput output(task, ProductOutput::Kind::image, block);
  LaunchWriter launch(block);
  const ChannelwiseConfig config{
      .kind = kind,
      .window = write_window({block.address(input), input.layout, window}, shape, launch),
      .channels = launch.size(shape[1]),
      .weights = has_weights ? launch.address(weights) : AddressRef(),
      .epilogue = output.config(launch)};
  launch.add_step(fmt::format("{} {}{}", name, join(window.size, "x"), output.name_suffix()), config,
                  product(shape) * ingot::product(window.size) * (has_weights ? 2 : 1));
  output.finish();
}

// [channels, 1, window...] -> [stacks, the window's width, padded channels, lines of a stack]
Value stack_taps(Value weights) {
  const Dim channels = round_up(weights.dim(0), kPanelWidth);
  const Dim& width = weights.dim(-1);
  const Dim lines = floor_div(product(weights.shape()), weights.dim(0) * width);
  const Dim stacks = ceil_div(lines, kBytesPerWord);
  const Value by_line = reshape(weights, {weights.dim(0), lines, width});
  const Value padded = pad_to(pad_to(by_line, 0, channels), 1, stacks * kBytesPerWord);
  return transpose(reshape(padded, {channels, stacks, kBytesPerWord, width}), {1, 3, 0, 2});
}

void emit_byte_depthwise(const Conv& conv, const Task& task, BlockBuilder& block) {
  const Operand& input = task.inputs[0];
  const Dims& shape = task.outputs[0].layout.shape;
  const ProductOutput output(task, ProductOutput::Kind::image, block);
  LaunchWriter launch(block);
  const ByteDepthwiseConfig config{
      .window = write_window({block.address(input), input.layout, conv.window}, shape, launch),
      .channels = static_cast<std::int32_t>(conv.groups),
      .fill = static_cast<std::int32_t>(conv.fill),
      .weights = launch.address(block.weight(stack_taps(task.inputs[1].constant))),
      .epilogue = output.config(launch)};
  launch.add_step(fmt::format("depthwise {}{}", join(conv.window.size, "x"), output.name_suffix()), config,
                  product(shape) * ingot::product(conv.window.size) * 2);
  output.finish();
}

void emit_byte_pool(const Window& window, const Task& task, BlockBuilder& block) {
  const Operand& input = task.inputs[0];
  const Layout& output = task.outputs[0].layout;
  LaunchWriter launch(block);
  const BytePoolConfig config{
      .window = write_window({block.address(input), input.layout, window}, output.shape, launch),
      .channels = launch.size(output.shape[1]),
      .is_signed = input.dtype == DType::i8,
      .output = launch.address(task.outputs[0]),
      .output_pixel_stride = launch.size(as_pixels(output).value_or(output).strides[0])};
  launch.add_step(fmt::format("max pool {}", join(window.size, "x")), config,
                  product(output.shape) * ingot::product(window.size));
}

// Measured times, in units of one pixel's multiplication by all the weights of one tap.
struct ConvCosts {
  ConvCosts(const Conv& conv, const Dims& weights, const Dims& result) {
    const std::int64_t channels = weights[1].value();
    const std::int64_t filters = weights[0].value() / conv.groups;
    const Window& window = conv.window;
    const Sizes ones{1, 1};
    can_use_winograd = window.size == Sizes{3, 3} && window.stride == ones && window.dilation == ones &&
                       std::min(channels, filters) * conv.groups >= kPanelWidth &&
                       std::min(channels, filters) >= 4;
    if (!can_use_winograd) return;

    constexpr std::int64_t kFilterTransform = 300;
    const std::int64_t tile_transforms =
        4 + 400 / std::max(filters, kPanelWidth) + 300 / std::max(channels, kPanelWidth);
    tiles = result[0] * ceil_div(result[2], kWinogradTile) * ceil_div(result[3], kWinogradTile);
    direct = result[0] * result[2] * result[3] * ingot::product(window.size);
    winograd = tiles * (kWinogradPositions + tile_transforms) + kFilterTransform;
  }

  double typical_share() const {
    if (!can_use_winograd || direct.typical() <= winograd.typical()) return 1;
    return static_cast<double>(winograd.typical()) / static_cast<double>(direct.typical());
  }

  bool can_use_winograd = false;
  Dim tiles;
  Dim direct;
  Dim winograd;
};

// Every convolution but a depthwise one.
class ConvEmitter {
 public:
  ConvEmitter(const Conv& conv, const Task& task, DType operands, BlockBuilder& block)
      : conv_(conv),
        block_(block),
        shape_(task.outputs[0].layout.shape),
        channels_(task.inputs[1].layout.shape[1].value()),
        filters_(shape_[1].value() / conv.groups),
        taps_(ingot::product(conv.window.size)),
        costs_(conv, task.inputs[1].layout.shape, shape_),
        operands_(operands),
        prefers_winograd_(operands_ == DType::f32 && costs_.can_use_winograd
                              ? is_less(costs_.winograd, costs_.direct) * block.scratch_fits(winograd_bytes())
                              : 0),
        weights_(pack(task.inputs[1], {{conv.groups, filters_, channels_, taps_}, {0, 3, 2, 1}, 2, operands_},
                      block)
                     .address),
        source_(read(task.inputs[0])),
        output_(task, ProductOutput::Kind::image, block, prefers_winograd_ == 0) {}

  void emit() const {
    std::vector<LaunchSpec> variants;
    const std::optional<Layout> pixels = as_pixels(source_.layout);
    if (prefers_winograd_ != 0) variants.push_back(winograd(prefers_winograd_));
    if (prefers_winograd_ != 1) {
      variants.push_back(source_.window.is_pointwise() && conv_.groups == 1 && pixels ? pointwise(*pixels)
                                                                                      : direct());
    }
    block_.add_step(fmt::format("conv {}{}", join(conv_.window.size, "x"), output_.name_suffix()),
                    std::move(variants), product(shape_) * (2 * taps_ * channels_));
    output_.finish();
  }

 private:
  // The 32-bit words that a pixel's channels take, in one group.
  std::int64_t depth() const { return source_.layout.shape[1].value() / conv_.groups; }

  WindowSource read(const Operand& input) const {
    const Operand words = as_words(input, operands_, channels_last(input.layout.rank()), block_);
    return {block_.address(words), words.layout, conv_.window};
  }

  ConvConfig write_config(LaunchWriter& launch) const {
    return {.window = write_window(source_, shape_, launch),
            .weights = launch.address(weights_),
            .groups = static_cast<std::int32_t>(conv_.groups),
            .channels = static_cast<std::int32_t>(depth()),
            .filters = static_cast<std::int32_t>(filters_),
            .operands = static_cast<std::int32_t>(operands_),
            .fill_bits = static_cast<std::uint32_t>(conv_.fill) * 0x01010101U,
            .joins_lines = joins_lines(),
            .epilogue = output_.config(launch)};
  }

  LaunchSpec pointwise(const Layout& pixels) const {
    LaunchWriter launch(block_);
    return launch.finish(MatMulConfig{
        .rows = launch.size(pixels.shape[0]),
        .depth = launch.size(depth()),
        .columns = launch.size(filters_),
        .left = {.address = launch.address(source_.address), .strides = launch.sizes(pixels.strides)},
        .right = {.address = launch.address(weights_)},
        .operands = static_cast<std::int32_t>(operands_),
        .epilogue = output_.config(launch)});
  }

  // A line that is partly padding is then copied, which only a short one repays.
  bool joins_lines() const {
    const Window& window = conv_.window;
    const bool is_padded = window.pad_begin.back() != 0 || window.pad_end.back() != 0;
    return conv_.groups == 1 && window.dilation.back() == 1 && source_.layout.strides.back() == depth() &&
           (!is_padded || depth() <= kPanelWidth);
  }

  LaunchSpec direct() const {
    LaunchWriter launch(block_);
    return launch.finish(write_config(launch));
  }

  Dim input_lines() const { return costs_.tiles * (conv_.groups * ingot::ceil_div(channels_, kPanelWidth)); }
  Dim filter_lines() const { return conv_.groups * channels_ * ingot::ceil_div(filters_, kPanelWidth); }
  Dim shares_input() const { return is_less(input_lines(), filter_lines()); }
  // An odd count of cache lines keeps the positions in different sets.
  Dim position_stride() const {
    return (floor_div(select(shares_input(), input_lines(), filter_lines()), 2) * 2 + 1) * kPanelWidth;
  }
  Dim winograd_bytes() const { return position_stride() * kWinogradPositions * 4; }

  LaunchSpec winograd(const Dim& guard) const {
    LaunchWriter launch(block_);
    const WinogradConfig config{.conv = write_config(launch),
                                .shared = launch.address(block_.scratch(guard * winograd_bytes())),
                                .shares_input = launch.size(shares_input()),
                                .position_stride = launch.size(position_stride())};
    return launch.finish(config, guard);
  }

  const Conv& conv_;
  BlockBuilder& block_;
  Dims shape_;             // Of the result.
  std::int64_t channels_;  // Of one group.
  std::int64_t filters_;   // The same.
  std::int64_t taps_;
  ConvCosts costs_;
  DType operands_;
  Dim prefers_winograd_;
  plan::Address weights_;
  WindowSource source_;
  ProductOutput output_;
};

}  // namespace

bool is_depthwise(const Conv& conv, const Dims& weights) {
  return conv.groups > 1 && weights[0] == conv.groups && weights[1] == 1;
}

bool pools_bytes(const Node& node) {
  const auto* pool = node.as<Pool>();
  if (pool == nullptr || pool->kind != Pool::Kind::max) return false;
  return node.types[0].dtype == DType::u8 || node.types[0].dtype == DType::i8;
}

double share_left_by_winograd(const Conv& conv, const Dims& weights, const Dims& result) {
  return ConvCosts(conv, weights, result).typical_share();
}

void emit_conv(const Conv& conv, const Task& task, DType operands, BlockBuilder& block) {
  if (!is_depthwise(conv, task.inputs[1].layout.shape)) {
    ConvEmitter(conv, task, operands, block).emit();
  } else if (task.inputs[0].dtype == DType::u8) {
    emit_byte_depthwise(conv, task, block);
  } else {
    emit_channelwise("depthwise", ChannelwiseConfig::Kind::convolution, conv.window, task, block);
  }
}

void emit_pool(const Pool& pool, const Task& task, BlockBuilder& block) {
  if (task.inputs[0].dtype != DType::f32) {
    emit_byte_pool(pool.window, task, block);
  } else if (pool.kind == Pool::Kind::max) {
    emit_channelwise("max pool", ChannelwiseConfig::Kind::max, pool.window, task, block);
  } else {
    emit_channelwise("sum pool", ChannelwiseConfig::Kind::sum, pool.window, task, block);
  }
}

}  // namespace ingot::cpu
