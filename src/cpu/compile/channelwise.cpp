// Windows that keep the channels apart: depthwise convolutions and pools.
#include <algorithm>

#include "base/math.h"
#include "cpu/compile/family.h"
#include "cpu/compile/product_output.h"
#include "cpu/compile/window.h"
#include "cpu/kernels/byte_product.h"
#include "ir/build.h"

namespace ingot::cpu {
namespace {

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

}  // namespace

bool is_depthwise(const Conv& conv, const Dims& weights) {
  return conv.groups > 1 && weights[0] == conv.groups && weights[1] == 1;
}

bool pools_bytes(const Node& node) {
  const auto* pool = node.as<Pool>();
  if (pool == nullptr || pool->kind != Pool::Kind::max) return false;
  return node.types[0].dtype == DType::u8 || node.types[0].dtype == DType::i8;
}

void emit_depthwise(const Conv& conv, const Task& task, BlockBuilder& block) {
  if (task.inputs[0].dtype == DType::u8) return emit_byte_depthwise(conv, task, block);
  emit_channelwise("depthwise", ChannelwiseConfig::Kind::convolution, conv.window, task, block);
}

namespace {

bool accepts_pool(const Node& node) {
  const auto* pool = node.as<Pool>();
  return pool != nullptr && (has_real_operands(node) || pools_bytes(node)) && is_supported(pool->window);
}

void emit_pool(const Task& task, DType /*operands*/, BlockBuilder& block) {
  const Pool& pool = *task.as<Pool>();
  if (task.inputs[0].dtype != DType::f32) {
    emit_byte_pool(pool.window, task, block);
  } else if (pool.kind == Pool::Kind::max) {
    emit_channelwise("max pool", ChannelwiseConfig::Kind::max, pool.window, task, block);
  } else {
    emit_channelwise("sum pool", ChannelwiseConfig::Kind::sum, pool.window, task, block);
  }
}

}  // namespace

extern const Family kPoolFamily{
    {.can_read = has_contiguous_channels, .can_write = has_contiguous_pixels}, accepts_pool, emit_pool};

}  // namespace ingot::cpu
