// Convolutions and pooling.
#include <algorithm>
#include <utility>

#include "base/math.h"
#include "cpu/compile/emit.h"
#include "cpu/compile/packing.h"
#include "cpu/compile/product_output.h"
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

// Adds a step that copies the input, dense, channels-last and padded.
WindowSource stage(const WindowSource& source, BlockBuilder& block) {
  const int rank = source.window.rank();
  Dims shape = source.layout.shape;
  for (int axis = 0; axis < rank; ++axis) {
    shape[axis + 2] = max(0, shape[axis + 2] + source.window.pad_begin[axis] + source.window.pad_end[axis]);
  }
  WindowSource staged{block.scratch(product(shape) * 4), Layout::dense(shape, channels_last(rank + 2)),
                      source.window};
  staged.window.pad_begin = staged.window.pad_end = Dims(rank, 0);

  WindowSource pixels = source;
  pixels.window.size = pixels.window.stride = pixels.window.dilation = Sizes(rank, 1);
  LaunchWriter launch(block);
  const PadConfig config{.window = write_window(pixels, shape, launch),
                         .channels = launch.size(shape[1]),
                         .channel_stride = launch.size(source.layout.strides[1]),
                         .output = launch.address(staged.address)};
  launch.add_step("pad", config);
  return staged;
}

bool is_depthwise(const Conv& conv, const Dims& weight_shape) {
  return conv.groups > 1 && weight_shape[0] == conv.groups && weight_shape[1] == 1;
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

// Every convolution but a depthwise one.
class ConvEmitter {
 public:
  ConvEmitter(const Conv& conv, const Task& task, DType precision, BlockBuilder& block)
      : conv_(conv),
        block_(block),
        shape_(task.outputs[0].layout.shape),
        channels_(task.inputs[1].layout.shape[1].value()),
        filters_(shape_[1].value() / conv.groups),
        taps_(ingot::product(conv.window.size)),
        operands_(choose_operands(task.inputs[1], precision)),
        weights_(pack(task.inputs[1], {{conv.groups, filters_, channels_, taps_}, {0, 3, 2, 1}, 2, operands_},
                      block)
                     .address),
        source_(read(task.inputs[0])),
        output_(task, ProductOutput::Kind::image, block) {}

  void emit() const {
    std::vector<LaunchSpec> variants;
    const Dim prefers_winograd =
        in_pairs() || !can_use_winograd() ? 0 : is_less(winograd_cost(), direct_cost());
    const std::optional<Layout> pixels = as_pixels(source_.layout);
    if (prefers_winograd != 0) variants.push_back(winograd(prefers_winograd));
    if (prefers_winograd != 1) {
      variants.push_back(source_.window.is_pointwise() && conv_.groups == 1 && pixels ? pointwise(*pixels)
                                                                                      : direct());
    }
    block_.add_step(fmt::format("conv {}{}", join(conv_.window.size, "x"), output_.name_suffix()),
                    std::move(variants), product(shape_) * (2 * taps_ * channels_));
    output_.finish();
  }

 private:
  // Winograd's transforms would magnify the rounding to bf16. Where it is faster in f32, it stays f32.
  DType choose_operands(const Operand& weights, DType precision) const {
    const bool is_fast = can_use_winograd() && 5 * winograd_cost().typical() <= 2 * direct_cost().typical();
    return operand_type(weights, channels_, filters_, is_fast ? DType::f32 : precision);
  }

  bool in_pairs() const { return operands_ != DType::f32; }

  // The 32-bit words that a pixel's channels take, in one group.
  std::int64_t depth() const { return in_pairs() ? channels_ / 2 : channels_; }

  WindowSource read(const Operand& input) const {
    if (in_pairs()) {
      const Operand pairs = to_pairs(input, operands_, channels_last(input.layout.rank()), block_);
      return {block_.address(pairs), pairs.layout, conv_.window};
    }
    const WindowSource source{block_.address(input), input.layout, conv_.window};
    const bool is_ready = conv_.window.is_pointwise() && input.layout.is_contiguous(1);
    return stages_input(conv_, channels_) && !is_ready ? stage(source, block_) : source;
  }

  ConvConfig config_for(const WindowSource& source, std::int64_t channels, LaunchWriter& launch) const {
    return {.window = write_window(source, shape_, launch),
            .weights = launch.address(weights_),
            .groups = static_cast<std::int32_t>(conv_.groups),
            .channels = static_cast<std::int32_t>(channels),
            .filters = static_cast<std::int32_t>(filters_),
            .operands = static_cast<std::int32_t>(operands_),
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

  LaunchSpec direct() const {
    // Where a row of the window is contiguous and never padded, it is one tap of as many more channels.
    WindowSource source = source_;
    Window& window = source.window;
    std::int64_t channels = depth();
    if (conv_.groups == 1 && window.dilation.back() == 1 && window.pad_begin.back() == 0 &&
        window.pad_end.back() == 0 && source.layout.strides.back() == channels) {
      channels *= std::exchange(window.size.back(), 1);
    }
    LaunchWriter launch(block_);
    return launch.finish(config_for(source, channels, launch));
  }

  Dim winograd_tiles() const {
    return shape_[0] * ceil_div(shape_[2], kWinogradTile) * ceil_div(shape_[3], kWinogradTile);
  }

  bool can_use_winograd() const {
    const Window& window = conv_.window;
    const Sizes ones{1, 1};
    return window.size == Sizes{3, 3} && window.stride == ones && window.dilation == ones &&
           std::min(channels_, filters_) * conv_.groups >= kPanelWidth && std::min(channels_, filters_) >= 4;
  }

  // Measured times, in units of one pixel's multiplication by all the weights of one tap.
  Dim direct_cost() const { return shape_[0] * shape_[2] * shape_[3] * taps_; }
  Dim winograd_cost() const {
    constexpr std::int64_t kFilterTransform = 300;
    const std::int64_t tile_transforms =
        4 + 400 / std::max(filters_, kPanelWidth) + 300 / std::max(channels_, kPanelWidth);
    return winograd_tiles() * (kWinogradPositions + tile_transforms) + kFilterTransform;
  }

  LaunchSpec winograd(const Dim& guard) const {
    const Dim input_lines = winograd_tiles() * (conv_.groups * ingot::ceil_div(channels_, kPanelWidth));
    const Dim filter_lines = conv_.groups * channels_ * ingot::ceil_div(filters_, kPanelWidth);
    const Dim shares_input = is_less(input_lines, filter_lines);
    // An odd count of cache lines keeps the positions in different sets.
    const Dim position_stride =
        (floor_div(select(shares_input, input_lines, filter_lines), 2) * 2 + 1) * kPanelWidth;
    LaunchWriter launch(block_);
    const WinogradConfig config{
        .conv = config_for(source_, channels_, launch),
        .shared = launch.address(block_.scratch(guard * position_stride * kWinogradPositions * 4)),
        .shares_input = launch.size(shares_input),
        .position_stride = launch.size(position_stride)};
    return launch.finish(config, guard);
  }

  const Conv& conv_;
  BlockBuilder& block_;
  Dims shape_;             // Of the result.
  std::int64_t channels_;  // Of one group.
  std::int64_t filters_;   // The same.
  std::int64_t taps_;
  DType operands_;
  plan::Address weights_;
  WindowSource source_;
  ProductOutput output_;
};

}  // namespace

// A tap of a few channels is too short a run for the kernel. In a padded copy, a row of taps is one run.
bool stages_input(const Conv& conv, const Dim& channels) {
  return conv.groups == 1 && channels.value() < kPanelWidth;
}

void emit_conv(const Conv& conv, const Task& task, DType precision, BlockBuilder& block) {
  if (is_depthwise(conv, task.inputs[1].layout.shape)) {
    emit_channelwise("depthwise", ChannelwiseConfig::Kind::convolution, conv.window, task, block);
  } else {
    ConvEmitter(conv, task, precision, block).emit();
  }
}

void emit_pool(const Pool& pool, const Task& task, BlockBuilder& block) {
  if (pool.kind == Pool::Kind::max) {
    emit_channelwise("max pool", ChannelwiseConfig::Kind::max, pool.window, task, block);
  } else {
    emit_channelwise("sum pool", ChannelwiseConfig::Kind::sum, pool.window, task, block);
  }
}

}  // namespace ingot::cpu
