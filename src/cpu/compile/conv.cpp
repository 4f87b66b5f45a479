// Convolutions that are products: pointwise, direct or by Winograd.
#include <algorithm>
#include <cmath>

#include "base/math.h"
#include "cpu/compile/bytes.h"
#include "cpu/compile/family.h"
#include "cpu/compile/packing.h"
#include "cpu/compile/product_output.h"
#include "cpu/compile/window.h"
#include "cpu/kernels/amx.h"
#include "cpu/kernels/winograd.h"
#include "ir/build.h"
#include "ir/ops/sources.h"
#include "ir/ops/views.h"

namespace ingot::cpu {
namespace {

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

// Filters of whole numbers are written by hand, to count or to shift, and their sums are expected to be
// exact. Winograd's would be rounded.
bool counts_exactly(const Operand& weights) {
  if (!weights.constant) return false;
  const auto is_whole = [](double weight) { return weight == std::floor(weight); };
  if (const std::optional<double> weight = uniform_value(weights.constant)) return is_whole(*weight);
  const auto* stored = producer<Constant>(ViewChain(weights.constant).root);
  if (stored == nullptr || stored->array.dtype != DType::f32) return false;
  const Array elements = stored->array.dense();
  return std::all_of(elements.as<float>(), elements.as<float>() + elements.count(), is_whole);
}

// As [groups, taps, channels, filters].
MatrixView filter_view(const Conv& conv, const Operand& weights, DType operands) {
  const Dims& shape = weights.layout.shape;
  return {{conv.groups, shape[0].value() / conv.groups, shape[1], product(conv.window.size)},
          {0, 3, 2, 1},
          2,
          operands};
}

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
        prefers_winograd_(operands_ == DType::f32 && costs_.can_use_winograd &&
                                  !counts_exactly(task.inputs[1])
                              ? is_less(costs_.winograd, costs_.direct) * block.scratch_fits(winograd_bytes())
                              : 0),
        weights_(pack(task.inputs[1], filter_view(conv, task.inputs[1], operands_), block).address),
        source_(read(task.inputs[0])),
        output_(task, ProductOutput::Kind::image, block, prefers_winograd_ == 0) {}

  void emit() const {
    std::vector<LaunchSpec> variants;
    const std::optional<Layout> pixels = as_pixels(source_.layout);
    if (prefers_winograd_ != 0) variants.push_back(winograd(prefers_winograd_));
    if (prefers_winograd_ != 1) {
      variants.push_back(source_.window.is_pointwise() && conv_.groups == 1 && pixels &&
                                 !output_.is_written_by_lines()
                             ? pointwise(*pixels)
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
  Dim verdict_bytes() const { return costs_.tiles * conv_.groups * std::int64_t{sizeof(PatchVerdict)}; }
  Dim winograd_bytes() const { return position_stride() * kWinogradPositions * 4; }

  LaunchSpec winograd(const Dim& guard) const {
    LaunchWriter launch(block_);
    const WinogradConfig config{
        .conv = write_config(launch),
        .shared = launch.address(block_.scratch(guard * winograd_bytes())),
        .verdicts = launch.address(block_.scratch(guard * shares_input() * verdict_bytes())),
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

double share_left_by_winograd(const Conv& conv, const Dims& weights, const Dims& result) {
  return ConvCosts(conv, weights, result).typical_share();
}

namespace {

bool accepts_conv(const Node& node) {
  const auto* conv = anchor_as<Conv>(node);
  if (conv == nullptr || !(has_real_operands(node) || is_byte_product(node))) return false;
  const Dims& weights = node.inputs[1].shape();
  return is_supported(conv->window) && all_constant(weights) && product(weights) != 0;
}

bool can_read_for_conv(const Node& node, int index, const Operand& operand) {
  if (index == 1) return operand.constant || operand.layout.is_dense();
  const Conv& conv = *anchor_as<Conv>(node);
  const Dims& weights = node.inputs[1].shape();
  const Layout& image = operand.layout;
  if (!image.is_contiguous(1)) return false;
  if (is_depthwise(conv, weights)) return true;
  if (operand.dtype == DType::u8 && !is_aligned_to_words(image, 1)) return false;
  // A tap of a few channels is too short a run for the kernel, so a line of taps has to be one.
  const bool has_short_taps =
      conv.groups == 1 && conv.window.size.back() > 1 && weights[1].value() < kPanelWidth;
  return !has_short_taps || image.shape.back() == 1 || image.strides.back() == weights[1];
}

bool is_wide_conv(const Task& task) {
  // What AVX-512's bf16 leaves of the time of a direct product in f32.
  constexpr double kShareInBf16 = 0.4;
  const Conv& conv = *task.as<Conv>();
  const Dims& weights = task.inputs[1].layout.shape;
  const Operand& filters = task.inputs[1];
  const bool can_be_bf16 =
      filters.constant || (filters.dtype == DType::bf16 &&
                           has_pairs_of_bf16(as_viewed(filters, filter_view(conv, filters, DType::bf16))));
  if (!can_be_bf16 || !is_wide_layer(weights[1].value(), weights[0].value() / conv.groups)) return false;
  // Winograd's transforms would magnify the rounding, so where it is faster in f32 it stays f32.
  return has_amx() || share_left_by_winograd(conv, weights, task.outputs[0].layout.shape) > kShareInBf16;
}

void emit_conv(const Task& task, DType operands, BlockBuilder& block) {
  const Conv& conv = *task.as<Conv>();
  if (is_depthwise(conv, task.inputs[1].layout.shape)) return emit_depthwise(conv, task, block);
  ConvEmitter(conv, task, operands, block).emit();
}

}  // namespace

extern const Family kConvFamily{
    {.takes_epilogue = true, .can_read = can_read_for_conv, .can_write = has_contiguous_channels},
    accepts_conv,
    emit_conv,
    is_wide_conv};

}  // namespace ingot::cpu
