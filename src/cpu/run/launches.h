// The config of each kernel: what the compiler writes and the runtime reads. Flags and enumerations take a
// whole word, so that no struct has padding and equal plans have equal bytes.
#pragma once

#include <string_view>

#include "cpu/run/bytecode.h"

namespace ingot::cpu {

struct MapConfig {
  static constexpr std::string_view kKernel = "map";
  SizeList shape;
  List<std::int32_t> reduced_axes;
  std::int32_t one_per_row = 0;
  List<TensorRef> operands;  // The inputs, and then the output.
  BytecodeProgram program;
};

struct ScanConfig {
  static constexpr std::string_view kKernel = "scan";
  AddressRef input, output;
  SizeRef matrices, length, width;
  std::int32_t dtype = 0;
  std::int32_t multiplies = 0;
};

// Sort and TopK.
struct RankConfig {
  static constexpr std::string_view kKernel = "rank";
  // A row that needs no more space than this takes it from its thread's.
  static constexpr std::int64_t kMostOwnBytes = 512 << 10;
  AddressRef input, output;
  AddressRef space;  // `row_bytes` for each row.
  SizeRef rows, length, count, row_bytes;
  std::int32_t dtype = 0;
  std::int32_t descending = 0;
};

struct TruePositionsConfig {
  static constexpr std::string_view kKernel = "true_positions";
  AddressRef mask, output;
  SizeRef length, count;
};

struct SuppressConfig {
  static constexpr std::string_view kKernel = "suppress";
  AddressRef scores, corners, thresholds, output;
  AddressRef keys;  // Eight bytes for each score.
  AddressRef kept;  // The KeptBoxes of each image.
  SizeRef images, images_per_boxes, boxes, classes, box_classes, most, background;
  std::int32_t across_classes = 0;
};

struct ScatterConfig {
  static constexpr std::string_view kKernel = "scatter";
  AddressRef targets, updates, output;
  SizeRef rows, width, count;
  std::int32_t dtype = 0;
  std::int32_t replaces = 0;
  std::int32_t operation = 0;  // Unless it replaces.
};

struct UpdateConfig {
  static constexpr std::string_view kKernel = "update";
  TensorRef part;
  AddressRef starts, output;
  SizeRef matrices, matrices_per_start, length, count, width;
  std::int32_t element_bytes = 0;
  std::int32_t wraps = 0;
};

// See Blend in ir/ops/blend.h.
struct BlendConfig {
  static constexpr std::string_view kKernel = "blend";
  AddressRef table, positions, weights, output;
  SizeList sizes, taps;  // Of each indexed axis.
  SizeRef points, channels;
};

// What becomes of the 32-bit sums of a product, seen as [batch..., rows, columns]. The kernel does the first
// part in registers (see Destination), and the interpreter does the rest.
struct EpilogueConfig {
  SizeList batch;
  // The epilogue's inputs, and then the output twice: as the input of `rest`, and as its output.
  List<TensorRef> operands;
  // If the output is not 32 bits wide, `rest` reads each block of sums from the thread's own space instead.
  std::int32_t stages_sums = 0;
  // If it is set, the sums are staged, and the kernel counts its rows through all the matrices, of this many.
  SizeRef line_length;
  std::int32_t bias = -1;  // Into `operands`.
  std::int32_t residual = -1;
  std::uint32_t low_bits = 0;
  std::uint32_t high_bits = 0;
  BytecodeProgram rest;  // May be empty.
};

// Copies [batch..., depth, columns] into panels.
struct PackConfig {
  static constexpr std::string_view kKernel = "pack";
  SizeList shape;
  TensorRef matrices;
  TensorRef panels;  // Its strides are those of the batch axes, and then from one panel to the next.
};

// The same for bytes, whose depth is whole words. The panels of all matrices follow each other.
struct PackBytesConfig {
  static constexpr std::string_view kKernel = "pack_bytes";
  SizeList shape;
  TensorRef matrices;
  AddressRef panels;
};

// See PlainProduct.
struct PlainMatMulConfig {
  static constexpr std::string_view kKernel = "plain_matmul";
  SizeList batch;
  SizeRef rows, depth, columns;
  TensorRef left, right, result;
  std::int32_t dtype = 0;
};

struct MatMulConfig {
  static constexpr std::string_view kKernel = "matmul";
  SizeRef rows, depth, columns;
  TensorRef left;             // Strides for the batch axes and the rows.
  TensorRef right;            // Packed. Strides for the batch axes.
  std::int32_t operands = 0;  // A DType; see Product. Sizes and strides count its 32-bit words.
  EpilogueConfig epilogue;
};

// See DotProducts.
struct UnpackedMatMulConfig {
  static constexpr std::string_view kKernel = "unpacked_matmul";
  SizeRef rows, depth, columns;
  TensorRef left;   // Strides for the batch axes and the rows.
  TensorRef right;  // Strides for all axes. That of the depth is 1.
  std::int32_t right_type = 0;
  EpilogueConfig epilogue;
};

// See CodedPanels.
struct CodedMatMulConfig {
  static constexpr std::string_view kKernel = "coded_matmul";
  SizeRef rows, depth, columns;
  TensorRef left;
  AddressRef codes, scales, zeros;
  std::int32_t has_one_zero = 0;  // Then `zeros` is one row of one panel.
  std::int32_t bits = 0;
  std::int32_t block = 0;
  std::int32_t rounds_input = 0;  // It may; see RoundedRun.
  EpilogueConfig epilogue;
};

// A window over a channels-last tensor. One of fewer than three axes gets leading ones of size 1.
struct WindowConfig {
  static constexpr int kAxes = 3;
  AddressRef input;
  SizeRef batch, batch_stride;
  SizeList input_size, input_stride, output_size, pad_begin;
  std::array<std::int32_t, kAxes> size{}, stride{}, dilation{};
};

struct ConvConfig {
  static constexpr std::string_view kKernel = "conv";
  WindowConfig window;
  AddressRef weights;  // For each group, the panels of [taps * channels, filters].
  std::int32_t groups = 1;
  std::int32_t channels = 0;     // Of one group.
  std::int32_t filters = 0;      // The same.
  std::int32_t operands = 0;     // As in MatMulConfig.
  std::uint32_t fill_bits = 0;   // A word of the padding.
  std::int32_t joins_lines = 0;  // Each line of the window is contiguous, and is read as one tap.
  EpilogueConfig epilogue;
};

// A 3x3 convolution of stride 1. Either the filters or the input, whichever is the smaller, is transformed
// whole into `shared`; the other is transformed piece by piece as it is needed.
struct WinogradConfig {
  static constexpr std::string_view kKernel = "winograd";
  ConvConfig conv;
  AddressRef shared;
  AddressRef verdicts;  // A PatchVerdict for each group of each tile, if the input is shared.
  SizeRef shares_input;
  SizeRef position_stride;  // In `shared`.
};

struct ChannelwiseConfig {
  static constexpr std::string_view kKernel = "channelwise";
  enum class Kind : std::int32_t { convolution, max, sum };
  Kind kind = Kind::convolution;
  WindowConfig window;
  SizeRef channels;
  AddressRef weights;  // [taps, channels]
  EpilogueConfig epilogue;
};

// Of u8.
struct ByteDepthwiseConfig {
  static constexpr std::string_view kKernel = "byte_depthwise";
  WindowConfig window;
  std::int32_t channels = 0;
  std::int32_t fill = 0;
  AddressRef weights;  // See StackedRow.
  EpilogueConfig epilogue;
};

// The maximum.
struct BytePoolConfig {
  static constexpr std::string_view kKernel = "byte_pool";
  WindowConfig window;
  SizeRef channels;
  std::int32_t is_signed = 0;
  AddressRef output;
  SizeRef output_pixel_stride;
};

// See Attention in ir/ops/composites.h. Queries and the result are contiguous in depth.
struct AttentionConfig {
  static constexpr std::string_view kKernel = "attention";
  SizeRef batch, heads, key_heads, queries, keys, depth, value_depth;
  TensorRef query, key, value, output;
  TensorRef visible;  // If there is a mask.
  // Each turns a tile of products into scores, in place, and reads the extras and then that tile. The first
  // leaves the mask out. It is empty if it would only scale.
  BytecodeProgram unmasked, masked;
  List<TensorRef> extras;
  std::uint32_t scale_bits = 0;
  std::int32_t zero_rows = 0;  // A ZeroRows.
  std::int32_t may_use_bf16 = 0;
};

// See Recurrence in ir/ops/recurrence.h. All tensors are contiguous along their last axis.
struct RecurrenceConfig {
  static constexpr std::string_view kKernel = "recurrence";
  SizeRef steps, batch, hidden;
  std::int32_t gates = 0;  // Four for an LSTM, three for a GRU, one for a plain RNN.
  std::int32_t directions = 1;
  std::int32_t last_is_backward = 0;
  AddressRef weights;  // For each direction and gate, the panels of [hidden, hidden].
  AddressRef states;   // Working space: [2, directions, batch, hidden].
  TensorRef projected, lengths, first_hidden, first_cell_or_bias, output, last_hidden, last_cell;
};

}  // namespace ingot::cpu
