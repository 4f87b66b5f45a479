// Matrix products and convolutions, reduced to one description that each family of kernels takes.
#pragma once

#include <array>

#include "cuda/codegen/epilogue.h"
#include "ir/ops/products.h"

namespace ingot::cuda {

// One spatial axis of a convolution.
struct SpatialAxis {
  Dim input = 1;
  Dim output = 1;
  Dim pitch = 0;  // The input's stride.
  Dim pad_begin = 0;
  Dim pad_end = 0;
  std::int64_t filter = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
};

// Two batch axes, either of which may have size 1.
struct BatchAxis {
  Dim count = 1;
  Dim input_stride = 0;
  Dim weight_stride = 0;
};

// result[row, column] = sum over taps and channels of input[row, tap, channel] * weights[column, tap,
// channel]
// The kernels move codes in pairs, so for those, every size and stride along the depth counts pairs.
struct Product {
  Epilogue epilogue;
  DType type = DType::f16;
  plan::Address input;
  plan::Address weights;

  Dim rows;          // Of one batch.
  Dim columns;       // Of one batch, or group.
  Dim channels;      // Of one tap, and group.
  Dim tap_pitch;     // The channels' room in a row of weights.
  Dim depth;         // What is summed of a row of weights.
  Dim input_pitch;   // From one row of the input to the next; for a convolution, one image.
  Dim weight_pitch;  // From one column's weights to the next.
  BatchAxis outer;
  BatchAxis inner;  // A convolution's groups.

  bool is_convolution = false;
  Dim images = 1;
  std::array<SpatialAxis, 3> spatial;  // x, y, z
  // Their columns are contiguous, and `weight_pitch` leads from one element of the depth to the next. Only
  // for wgmma.
  bool has_weights_in_rows = false;
  bool has_constant_weights = false;
  bool has_padded_filters = false;  // See Conv. Integers need no care.
  bool has_quads = false;           // The weights' columns are in the order that main_loop.cuh describes.

  std::int64_t taps() const { return spatial[0].filter * spatial[1].filter * spatial[2].filter; }
  Dim matrices() const { return is_convolution ? 1 : outer.count * inner.count; }
  bool is_batched() const { return matrices() != 1; }
  bool is_volume() const {
    const SpatialAxis& z = spatial[2];
    return z.input != 1 || z.output != 1 || z.filter != 1 || z.pad_begin != 0;
  }
  std::span<const SpatialAxis> axes() const { return std::span(spatial).first(is_volume() ? 3 : 2); }
  // What a load's element is.
  DType unit() const { return size_of(type) == 1 ? DType::u16 : type; }
  // The members of Args that say what the sums start from, and which column each is.
  void declare_columns(KernelBuilder& kernel, BlockBuilder& block) const;
  // The members of Args that describe a convolution to tiled_gemm.cuh and to padded_filters.cuh.
  void declare_window(KernelBuilder& kernel) const;
  // The sizes that decide how long it takes.
  Dims signature() const;
};

// [columns, ...] in the order of Product::has_quads.
Value in_quads(Value weights);

// Where the wgmma kernels can run it; that may be nowhere.
Dim suits_hopper(const Product& product, const Emitter& emitter);
std::vector<Choice> hopper_choices(const Emitter& emitter, const Product& product);
std::vector<Choice> tiled_choices(const Emitter& emitter, const Product& product);

// What a group's channels must be a multiple of, whatever precision is assigned later.
inline std::int64_t channel_multiple(DType type) { return size_of(type) == 1 ? 16 : 8; }

bool is_depthwise(const Conv& conv, const Dims& filter_shape);
bool runs_as_depthwise(const Conv& conv, DType input, const Dims& filter_shape);
// Whether the kernels can multiply the node's types.
bool can_multiply(const Node& node, const Target& target);
// See Backend::fuses_rows.
bool can_fuse_rows(const Node& node, const Target& target);
bool can_read_for_product(const Node& node, int index, const Operand& operand);
bool can_write_product(const Node& node, int index, const Operand& operand);
void emit_product(const Emitter& emitter, const Task& task);

// From x outwards.
std::array<SpatialAxis, 3> spatial_axes(const Window& window, const Layout& input);

}  // namespace ingot::cuda
