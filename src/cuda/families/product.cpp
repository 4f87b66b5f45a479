#include "cuda/families/product.h"

#include <algorithm>

#include "base/dtype.h"
#include "cuda/codegen/expression.h"
#include "cuda/families/family.h"
#include "cuda/families/few_rows.h"
#include "cuda/passes/passes.h"
#include "ir/build.h"

namespace ingot::cuda {
namespace {

std::int64_t chunk_of(DType type) { return 16 / static_cast<std::int64_t>(size_of(type)); }

// [columns, ..., depth], in rows aligned to 16 bytes. A result of bytes gets its columns in quads.
Value packed_weights(Value weights, Product& product, const Target& target) {
  if (product.epilogue.pairs_columns()) weights = Epilogue::in_turns(weights);
  weights = pad_to(weights, -1, round_up(weights.dim(-1), chunk_of(weights.dtype())));
  product.has_quads = target.has_mma() && size_of(product.epilogue.output().operand.dtype) == 1 &&
                      size_of(product.type) <= 2 && provably(is_multiple(product.columns, 16));
  return product.has_quads ? in_quads(weights) : weights;
}

// An odd last code is paired with one from the padding of its row, whose weight is zero.
void count_in_pairs(Product& product) {
  if (size_of(product.type) != 1) return;
  for (Dim* size : {&product.channels, &product.tap_pitch, &product.depth, &product.input_pitch,
                    &product.weight_pitch, &product.inner.input_stride, &product.inner.weight_stride}) {
    *size = ceil_div(*size, 2);
  }
  for (SpatialAxis& axis : product.spatial) axis.pitch = floor_div(axis.pitch, 2);
}

AxisOrder last_two_swapped(int rank) {
  AxisOrder order = row_major(rank);
  std::swap(order[rank - 1], order[rank - 2]);
  return order;
}

// The batch axes but the last as one, if they nest.
std::optional<Dim> outer_stride(const Layout& layout) {
  return layout.merged_stride(row_major(std::max(layout.rank() - 3, 0)));
}

bool is_matrix_layout(const Operand& operand) {
  return has_aligned_rows(operand, operand.layout.rank() - 1) && outer_stride(operand.layout).has_value();
}

// A scratch copy in that order, its innermost axis padded to 16 bytes.
Operand aligned_copy(const Emitter& emitter, const Operand& from, const AxisOrder& order) {
  const Dims& shape = from.layout.shape;
  const auto multiple = static_cast<int>(chunk_of(from.dtype));
  Dims padded = shape;
  padded[order.back()] = round_up(padded[order.back()], multiple);
  Operand copy = emitter.block.scratch_tensor(from.dtype, padded);
  copy.layout = Layout::dense(shape, order, multiple);
  emit_region(emitter, Map(shape, Program::copy(from.dtype), from.dtype), {&from, 1}, {&copy, 1});
  return copy;
}

// `weights` are [..., columns, depth], or the reverse if they are in rows.
Product with_weights(Product product, const Emitter& emitter, const Layout& input, const Operand& weights) {
  const int rank = input.rank();
  product.weights = emitter.block.address(weights);
  product.weight_pitch = weights.layout.strides[rank - 2];
  if (rank > 2) {
    product.outer = {ingot::product(std::span(input.shape).first(rank - 3)), *outer_stride(input),
                     *outer_stride(weights.layout)};
    product.inner = {input.shape[rank - 3], input.strides[rank - 3], weights.layout.strides[rank - 3]};
  }
  count_in_pairs(product);
  return product;
}

// wgmma reads 16-bit weights that way in squares of 64.
bool can_read_in_rows(const Product& product, const Operand& weights) {
  constexpr std::int64_t kSide = 64;
  return size_of(product.type) == 2 && is_matrix_layout(weights) &&
         provably(is_at_most(kSide, product.columns)) && provably(is_at_most(kSide, product.depth));
}

Product describe_matmul(const Emitter& emitter, const Task& task) {
  const Operand& a = task.inputs[0];
  const Operand& given = task.inputs[1];
  const int rank = a.layout.rank();
  Product product{.epilogue = Epilogue(task, rank - 1), .type = a.dtype, .input = emitter.block.address(a)};
  product.rows = a.layout.shape[rank - 2];
  product.columns = given.layout.shape[rank - 1];
  product.channels = product.tap_pitch = product.depth = a.layout.shape[rank - 1];
  product.input_pitch = a.layout.strides[rank - 2];

  Operand b = given;
  b.layout = b.layout.transposed(last_two_swapped(rank));
  if (b.constant && rank == 2) {
    const Value packed = packed_weights(transpose(b.constant, {1, 0}), product, emitter.target);
    b = {.dtype = b.dtype,
         .layout = Layout::dense(b.layout.shape, row_major(2), static_cast<int>(chunk_of(b.dtype))),
         .stored = packed};
    product.has_constant_weights = true;
  } else if (!is_matrix_layout(b)) {
    if (can_read_in_rows(product, given)) {
      Product in_rows = with_weights(product, emitter, a.layout, given);
      in_rows.has_weights_in_rows = true;
      if (provably(suits_hopper(in_rows, emitter))) return in_rows;
    }
    b = aligned_copy(emitter, b, row_major(rank));
  }
  return with_weights(product, emitter, a.layout, b);
}

// Where pixels follow each other without gaps or padding, a filter's whole row is one tap of wider pixels,
// which overlap. That fills the kernels' steps when there are few channels.
bool joins_filter_rows(const Product& product) {
  const SpatialAxis& x = product.spatial[0];
  const bool has_no_gaps = product.has_constant_weights || product.tap_pitch == product.channels;
  return has_no_gaps && product.inner.count == 1 && product.channels.value() < 64 &&
         x.pitch == product.channels && x.filter > 1 && x.dilation == 1 && x.pad_begin == 0 && x.pad_end == 0;
}

Product describe_convolution(const Emitter& emitter, const Task& task, const Conv& conv) {
  const Operand& input = task.inputs[0];
  Operand filters = task.inputs[1];
  const AxisOrder order = channels_last(input.layout.rank());
  Product product{.epilogue = Epilogue(task, 1), .type = input.dtype, .input = emitter.block.address(input)};
  product.is_convolution = true;
  product.has_padded_filters = conv.has_padded_filters && is_float(input.dtype) && size_of(input.dtype) > 1;
  product.has_constant_weights = static_cast<bool>(filters.constant);
  product.images = input.layout.shape[0];
  product.spatial = spatial_axes(conv.window, input.layout);
  product.rows = product.epilogue.output().rows;
  product.columns = floor_div(filters.layout.shape[0], conv.groups);
  product.channels = filters.layout.shape[1];
  product.tap_pitch = round_up(product.channels, chunk_of(input.dtype));
  product.depth = product.weight_pitch = product.tap_pitch * product.taps();
  product.input_pitch = input.layout.strides[0];
  product.inner = {conv.groups, product.channels, product.columns * product.weight_pitch};

  if (filters.constant) {
    product.weights =
        emitter.block.weight(packed_weights(transpose(filters.constant, order), product, emitter.target));
  } else if (filters.layout.transposed(order).is_dense() && has_aligned_rows(filters, 1) &&
             product.tap_pitch == product.channels) {
    product.weights = emitter.block.address(filters);
  } else {
    product.weights = emitter.block.address(aligned_copy(emitter, filters, order));
  }

  count_in_pairs(product);
  if (joins_filter_rows(product)) {
    SpatialAxis& x = product.spatial[0];
    product.channels = product.tap_pitch = product.channels * x.filter;
    x.input = x.input - (x.filter - 1);
    x.filter = 1;
  }
  if (const Matrix pixels(input, 1); conv.window.is_pointwise() && conv.groups == 1 &&
                                     !product.has_padded_filters && pixels.row_strides.size() <= 1) {
    product.is_convolution = false;
    product.depth = product.channels;
    product.input_pitch = pixels.row_strides.empty() ? 0 : pixels.in_pairs(pixels.row_strides[0]);
  }
  return product;
}

std::vector<Choice> choices_for_few_rows(const Emitter& emitter, const Product& product) {
  if (product.is_convolution || product.is_batched() || !product.has_constant_weights || product.has_quads ||
      product.weight_pitch != product.depth)
    return {};
  const FewRowsProblem problem{product.epilogue,        product.type,         product.input,
                               product.input_pitch,     product.rows,         product.weights,
                               product.columns.value(), product.depth.value()};
  return most_few_rows(problem, emitter.target) > 0 ? few_rows_choices(emitter, problem, false)
                                                    : std::vector<Choice>();
}

}  // namespace

Value in_quads(Value weights) {
  const Dim depth = product(std::span(weights.shape()).subspan(1));
  const Value by_thread = reshape(weights, {weights.dim(0).value() / 16, 4, 2, 2 * depth});
  return reshape(transpose(by_thread, {0, 2, 1, 3}), weights.shape());
}

void Product::declare_columns(KernelBuilder& kernel, BlockBuilder& block) const {
  kernel.constant("bool", "kQuads", has_quads);
  kernel.constant("bool", "kPaddedFilters", has_padded_filters);
  kernel.constant("bool", "kHasBias", epilogue.has_bias());
  if (epilogue.has_bias()) kernel.pointer("bias", DType::f32, block.weight(epilogue.padded_bias()));
}

void Product::declare_window(KernelBuilder& kernel) const {
  constexpr const char* kExtents[] = {"width", "height", "depth"};
  kernel.size("channels", channels);
  kernel.size("tap_pitch", tap_pitch);
  for (int i = 0; i < 3; ++i) {
    const SpatialAxis& axis = spatial[i];
    // An axis that is not there folds away.
    const bool is_absent = axis.input == 1 && axis.output == 1 && axis.filter == 1 && axis.pad_begin == 0;
    const auto add = [&](const std::string& name, const Dim& value) {
      is_absent ? kernel.constant("int", name, value) : kernel.size(name, value);
    };
    add(fmt::format("input_{}", kExtents[i]), axis.input);
    add(fmt::format("output_{}", kExtents[i]), axis.output);
    add(fmt::format("filter_{}", kExtents[i]), axis.filter);
    add(fmt::format("stride_{}", "xyz"[i]), axis.stride);
    add(fmt::format("dilation_{}", "xyz"[i]), axis.dilation);
    add(fmt::format("pad_{}", "xyz"[i]), axis.pad_begin);
    const std::string pitch = fmt::format("pitch_{}", "xyz"[i]);
    is_absent ? kernel.constant("i64", pitch, 0) : kernel.wide_size(pitch, axis.pitch);
  }
}

Dims Product::signature() const {
  Dims sizes{rows, columns, channels, outer.count * inner.count, input_pitch};
  for (const SpatialAxis& axis : spatial)
    sizes.insert(sizes.end(), {axis.input, axis.filter, axis.stride, axis.dilation});
  return sizes;
}

std::array<SpatialAxis, 3> spatial_axes(const Window& window, const Layout& input) {
  std::array<SpatialAxis, 3> axes;
  for (int i = 0; i < window.rank(); ++i) {
    const Dim& size = input.shape[2 + i];
    axes[window.rank() - 1 - i] = {size,
                                   window.output_size(i, size),
                                   input.strides[2 + i],
                                   window.pad_begin[i],
                                   window.pad_end[i],
                                   window.size[i],
                                   window.stride[i],
                                   window.dilation[i]};
  }
  return axes;
}

bool has_aligned_rows(const Operand& operand, int axis) {
  Dims others = operand.layout.strides;
  others.erase(others.begin() + axis);
  const auto is_forward = [](const Dim& stride) { return stride.typical() >= 0; };
  return !operand.is_iota && operand.layout.is_contiguous(axis) &&
         std::all_of(others.begin(), others.end(), is_forward) &&
         provably(is_vector_aligned(operand.dtype, 16, operand.layout.offset, others));
}

bool can_multiply(const Node& node, const Target& target) {
  const DType type = node.inputs[0].dtype();
  if (size_of(type) > 1) return type == DType::f32 || type == DType::f16 || type == DType::bf16;
  if (!node.inputs[1].is_constant() || !node.op->filter_axis(node)) return false;
  // A last pair must not be half padding, which may be a NaN.
  return is_float(type) ? target.has_fp8() && provably(is_multiple(node.inputs[0].dim(1), 2))
                        : target.has_mma();
}

bool can_fuse_rows(const Node& node, const Target& target) {
  const auto is_half = [](Value value) {
    return value.dtype() == DType::f16 || value.dtype() == DType::bf16;
  };
  return anchor_as<MatMul>(node) != nullptr && !node.constant && target.has_mma() &&
         node.inputs[1].is_constant() && node.inputs[1].rank() == 2 && is_half(node.inputs[0]) &&
         is_half(node.output()) && product(node.inputs[1].shape()) != 0;
}

bool can_read_for_product(const Node& node, int index, const Operand& operand) {
  if (index > 0) return true;
  return node.traits.order == Order::channels_last ? has_aligned_rows(operand, 1) : is_matrix_layout(operand);
}

// A product can write anywhere, but scattering a large result costs more than a copy of it.
bool can_write_product(const Node& node, int /*index*/, const Operand& operand) {
  constexpr std::int64_t kSmallResult = 1 << 20;
  const int columns = node.traits.order == Order::channels_last ? 1 : operand.layout.rank() - 1;
  return operand.layout.is_contiguous(columns) || product(operand.layout.shape).typical() <= kSmallResult;
}

void emit_product(const Emitter& emitter, const Task& task) {
  const auto* conv = task.as<Conv>();

  const Product product =
      conv != nullptr ? describe_convolution(emitter, task, *conv) : describe_matmul(emitter, task);

  std::vector<Choice> choices = choices_for_few_rows(emitter, product);
  const bool has_more_rows = choices.empty() || choices.back().guard != 1;
  const Dim on_hopper = has_more_rows ? suits_hopper(product, emitter) : 0;
  for (Choice& choice : on_hopper != 0 ? hopper_choices(emitter, product) : std::vector<Choice>()) {
    choice.guard = choice.guard * on_hopper;
    choices.push_back(std::move(choice));
  }
  if (has_more_rows && !provably(on_hopper)) {
    for (Choice& choice : tiled_choices(emitter, product)) choices.push_back(std::move(choice));
  }
  const Dim sums = product.outer.count * product.inner.count * product.rows * product.columns;
  const std::string name = conv != nullptr ? "conv " + join(conv->window.size, "x") : "matmul";
  emitter.add_step(step_name(name, task.epilogue), std::move(choices),
                   2 * sums * product.channels * product.taps() * (size_of(product.type) == 1 ? 2 : 1));
}

namespace {

bool can_convolve(const Node& node, const Target& target) {
  const Conv& conv = *anchor_as<Conv>(node);
  const Value weights = node.inputs[1];
  if (!can_multiply(node, target) || conv.window.rank() > 3 || !all_constant(weights.shape()) ||
      weights.dim(1) == 0)
    return false;
  // A group's channels must start on a chunk, and a thread's pair of columns lie in one group.
  const std::int64_t channels = weights.dim(1).value();
  if (conv.groups > 1)
    return channels % channel_multiple(weights.dtype()) == 0 && weights.dim(0).value() / conv.groups % 2 == 0;
  // The padding of weights that are copied at run time holds garbage.
  return weights.is_constant() || channels % 8 == 0;
}

bool accepts_product(const Node& node, const Setting& setting) {
  if (is_a<MatMul>(node, setting)) return can_multiply(node, setting.target) && node.inputs[1].dim(-2) != 0;
  if (!is_a<Conv>(node, setting)) return false;
  // Quantised layers are asked about before they are prepared, too.
  const bool is_unprepared = node.traits.is_composite && size_of(node.inputs[0].dtype()) == 1;
  return can_convolve(node, setting.target) ||
         (is_unprepared && can_convolve(restated(node), setting.target));
}

}  // namespace

extern const Family kProductFamily{{.takes_epilogue = true,
                                    .can_read = can_read_for_product,
                                    .can_write = can_write_product,
                                    .row_alignment = kChunkBytes},
                                   accepts_product,
                                   emit_product,
                                   true};

}  // namespace ingot::cuda
