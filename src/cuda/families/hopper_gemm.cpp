// Products with one matrix of weights, on TMA and wgmma.
#include <algorithm>

#include "cuda/families/hopper_tiles.h"
#include "cuda/families/product.h"

namespace ingot::cuda {
namespace {

// The last position of the first tap, from the input's end.
Dim upper_corner(const SpatialAxis& axis) { return axis.pad_end - (axis.filter - 1) * axis.dilation; }

// The elements of depth in a stage, as the operands' maps count them.
int step_elements(const Product& product, const HopperTile& tile) {
  return 2 * tile.k / static_cast<int>(size_of(product.unit()));
}

// Of the sums.
Dim all_columns(const Product& product) {
  return product.is_convolution ? product.epilogue.output().columns : product.columns;
}

// One operand's matrices of [rows, depth].
TensorMapSpec batch_map(const Product& product, plan::Address base, const Dim& rows, const Dim& pitch,
                        Dim BatchAxis::* stride, std::vector<int> box) {
  return {base,
          {product.depth, rows, product.inner.count, product.outer.count},
          {pitch, product.inner.*stride, product.outer.*stride},
          std::move(box)};
}

TensorMapSpec weight_map(const Product& product, const HopperTile& tile) {
  const int depth = step_elements(product, tile);
  if (product.has_weights_in_rows) {
    TensorMapSpec map = batch_map(product, product.weights, product.depth, product.weight_pitch,
                                  &BatchAxis::weight_stride, {kPanelColumns, depth});
    map.sizes[0] = product.columns;
    return map;
  }
  if (product.is_batched())
    return batch_map(product, product.weights, product.columns, product.weight_pitch,
                     &BatchAxis::weight_stride, {depth, tile.n});
  return {product.weights,
          {product.depth, all_columns(product)},
          {product.weight_pitch},
          {depth, tile.n / tile.share}};
}

TensorMapSpec input_map(const Product& product, const HopperTile& tile) {
  const int depth = step_elements(product, tile);
  if (product.is_batched())
    return batch_map(product, product.input, product.rows, product.input_pitch, &BatchAxis::input_stride,
                     {depth, tile.m});
  const Dim channels = product.channels * product.inner.count;
  if (!product.is_convolution)
    return {product.input, {channels, product.rows}, {product.input_pitch}, {depth, tile.m}};
  const std::span<const SpatialAxis> axes = product.axes();
  TensorMapSpec map{product.input, {channels}};
  for (const SpatialAxis& axis : axes) {
    map.sizes.push_back(axis.input);
    map.strides.push_back(axis.pitch);
  }
  map.sizes.push_back(product.images);
  map.strides.push_back(product.input_pitch);
  if (tile.patch_bytes > 0) {
    map.box = {depth, 7 + static_cast<int>(axes[0].filter), 7 + static_cast<int>(axes[1].filter)};
    return map;
  }
  map.box = {depth, tile.m};
  for (const SpatialAxis& axis : axes) {
    map.lower_corner.push_back(-axis.pad_begin);
    map.upper_corner.push_back(upper_corner(axis));
    map.steps.push_back(static_cast<int>(axis.stride));
  }
  return map;
}

void add_window(KernelBuilder& kernel, const Product& product) {
  kernel.constant("bool", "kGrouped", product.inner.count != 1);
  kernel.constant("bool", "kVolume", product.is_volume());
  kernel.size("group_columns", product.columns);
  product.declare_window(kernel);
  if (!product.has_padded_filters) return;
  kernel.pointer("input", product.type, product.input);
  kernel.pointer("weights", product.type, product.weights);
  kernel.wide_size("input_pitch", product.input_pitch);
  kernel.wide_size("weight_pitch", product.weight_pitch);
}

Dim patches_of(const Product& product) {
  return product.images * product.spatial[2].output * ceil_div(product.spatial[1].output, 8) *
         ceil_div(product.spatial[0].output, 8);
}

// From one plane of pixels to the next, through all images.
std::optional<Dim> plane_stride(const Matrix& matrix) {
  const Layout& layout = matrix.operand.layout;
  return layout.rank() == 5 ? layout.merged_stride(AxisOrder{0, 2}) : layout.strides[0];
}

bool can_walk_patches(const Product& product) {
  const auto is_unit = [](const SpatialAxis& axis) { return axis.stride == 1 && axis.dilation == 1; };
  const Matrix& output = product.epilogue.output();
  return product.is_convolution && output.operand.layout.rank() >= 4 && plane_stride(output) &&
         std::ranges::all_of(product.spatial, is_unit);
}

// In the pieces that a warp stores: 16 rows, or two lines of a patch.
TensorMapSpec piece_map(BlockBuilder& block, const Matrix& matrix, const HopperTile& tile) {
  const int columns = tile.piece_columns(static_cast<int>(size_of(matrix.operand.dtype)));
  if (tile.patch_bytes == 0) return matrix.tensor_map(block, 16, columns);
  const Dims& shape = matrix.operand.layout.shape;
  const Dims& strides = matrix.operand.layout.strides;
  const size_t x = shape.size() - 1;
  return {block.address(matrix.operand),
          {matrix.in_pairs(shape[1]), shape[x], shape[x - 1], shape[0] * (x == 4 ? shape[2] : 1)},
          {matrix.in_pairs(strides[x]), matrix.in_pairs(strides[x - 1]),
           matrix.in_pairs(plane_stride(matrix).value())},
          {static_cast<int>(matrix.in_pairs(columns).value()), 8, 2}};
}

// `floats` is what an f32 is moved as.
TensorMapSpec holding(TensorMapSpec map, DType type, TensorMapHeader::Element floats) {
  if (type == DType::f32) map.element = floats;
  return map;
}

// A thread finishes a word of bytes, and otherwise its pairs of neighbouring sums; SmallGemm trades those for
// fours.
int lanes_of(const HopperTile& tile, const GemmShape& shape) {
  if (tile.persistent()) return shape.result_bytes == 1 ? 4 : 2;
  return shape.pairs_columns ? 2 : 4;
}

// Blocks that are a multiple of the tiles across each keep to their columns, and load those weights once (see
// RowWalk). That is worth leaving some idle, if it takes no more rounds.
Dim blocks_for_whole_rows(const Dim& tiles, std::int64_t across, std::int64_t resident) {
  const std::int64_t fewer = resident / across * across;
  if (fewer == 0 || fewer == resident) return min(tiles, resident);
  const Dim is_as_fast = is_at_most(ceil_div(tiles, fewer), ceil_div(tiles, resident));
  return min(tiles, resident - is_as_fast * (resident - fewer));
}

Kernel make_kernel(const Emitter& emitter, const Product& product, const GemmShape& shape,
                   const GemmConfig& config, bool backwards) {
  const HopperTile& tile = config.tile;
  const bool by_patches = tile.patch_bytes > 0;
  KernelBuilder kernel(emitter.target, tile.persistent() ? "persistent_gemm.cuh" : "small_gemm.cuh");
  kernel.constant("bool", "kConvolution", product.is_convolution);
  kernel.constant("bool", "kConstantWeights", product.has_constant_weights);
  // wgmma would truncate an f32, but TMA rounds it.
  using Element = TensorMapHeader::Element;
  kernel.map("input_map", holding(input_map(product, tile), product.type, Element::tf32));
  kernel.map("weight_map", holding(weight_map(product, tile), product.type, Element::tf32));
  kernel.constant("int", "kStepDepth", step_elements(product, tile));
  kernel.constant("bool", "kWeightsInRows", product.has_weights_in_rows);
  kernel.constant("bool", "kBatched", product.is_batched());
  if (product.is_batched()) {
    kernel.size("matrix_rows", product.rows);
    kernel.size("inner_count", product.inner.count);
  }
  product.declare_columns(kernel, emitter.block);
  kernel.size("rows", product.matrices() * product.rows);
  kernel.size("columns", shape.columns);
  kernel.size("steps", shape.steps(tile.k) / (by_patches ? shape.plane_taps() : 1));
  kernel.size("stages", config.stages);
  if (product.is_convolution) add_window(kernel, product);

  const Dim across = ceil_div(Dim(shape.columns), tile.n);
  const int cluster = tile.share * tile.split;
  const int resident_clusters = emitter.target.processors * tile.blocks_per_processor() / cluster;
  Dim clusters = product.matrices() * ceil_div(product.rows, tile.m * tile.share) * across;
  std::string entry =
      fmt::format("SmallGemm<{}, {}, Args, Epilogue>::run", tile_expression(tile), kernel.type(product.type));
  if (by_patches) {
    kernel.constant("int", "kFilterWidth", product.spatial[0].filter);
    kernel.constant("int", "kFilterHeight", product.spatial[1].filter);
    kernel.size("patches", patches_of(product));
    clusters = min(ceil_div(patches_of(product), tile.m / 64), floor_div(resident_clusters, across)) * across;
  }
  if (tile.persistent()) {
    kernel.include(by_patches ? "patch_walk.cuh" : "row_walk.cuh");
    const auto pieces_of = [&](const Matrix& matrix) {
      return holding(piece_map(emitter.block, matrix, tile), matrix.operand.dtype, Element::f32);
    };
    kernel.map("output_map", pieces_of(product.epilogue.output()), KernelBuilder::Use::write);
    if (const Matrix* staged = product.epilogue.stageable()) kernel.map("staged_map", pieces_of(*staged));
    const std::int64_t band = band_width(shape, tile, emitter.target);
    kernel.constant("bool", "kHasBands", across != band);
    if (across != band) kernel.size("band_width", band);
    kernel.size("backwards", backwards ? 1 : 0);
    const bool can_keep_weights = !by_patches && !product.is_batched() && across == band && tile.share == 1 &&
                                  config.stages % shape.steps(tile.k) == 0;
    clusters = can_keep_weights ? blocks_for_whole_rows(clusters, across.value(), resident_clusters)
                                : min(clusters, resident_clusters);
    entry = fmt::format("PersistentGemm<{0}, {1}Walk<{0}, {2}, Args>, Args, Epilogue>::run",
                        tile_expression(tile), by_patches ? "Patch" : "Row", product.type);
  }
  product.epilogue.define(kernel, emitter.block, lanes_of(tile, shape), tile.persistent());
  kernel.use_tensor_cores(product.type);
  return kernel.finish(to_string(config), entry,
                       {clusters * cluster, tile.threads(), tile.shared_bytes(config.stages), cluster,
                        tile.blocks_per_processor()});
}

}  // namespace

Dim suits_hopper(const Product& product, const Emitter& emitter) {
  const Target& target = emitter.target;
  if (!target.has_wgmma || (product.type == DType::f32 && !emitter.tf32)) return 0;
  if (product.type == DType::u8 && !target.compiles_all_bytes()) return 0;
  const bool has_fixed_sizes =
      product.columns.is_constant() && product.channels.is_constant() && product.weight_pitch != 0;
  if (!product.has_constant_weights && !product.is_convolution && !has_fixed_sizes) return 0;
  // TMA has no stride of zero, and no empty tensor.
  const auto moves = [](const Dim& size, const Dim& stride) { return size == 1 || stride != 0; };
  if (!product.is_convolution) {
    // A stride that only a run knows may be a broadcast.
    const auto steps = [](const Dim& size, const Dim& stride) {
      return either(is_equal(size, 1), is_less(0, stride));
    };
    Dim fits = moves(product.rows, product.input_pitch) ? 1 : 0;
    if (!product.has_constant_weights) fits = fits * steps(product.columns, product.weight_pitch);
    for (const BatchAxis& axis : {product.inner, product.outer})
      fits = fits * steps(axis.count, axis.input_stride) * steps(axis.count, axis.weight_stride);
    return fits;
  }
  if (!moves(product.images, product.input_pitch)) return 0;
  if (product.inner.count != 1 && (product.channels.value() % 16 != 0 || product.columns.value() % 16 != 0))
    return 0;

  // A corner is a signed byte; in a volume it has five bits.
  const int reach = product.is_volume() ? 16 : 128;
  Dim fits = 1;
  for (const SpatialAxis& axis : product.axes()) {
    if (axis.stride > 8 || (axis.filter - 1) * axis.dilation >= reach || !moves(axis.input, axis.pitch))
      return 0;
    for (const Dim& pad : {axis.pad_begin, axis.pad_end})
      fits = fits * is_at_most(0, pad) * is_less(pad, reach);
    const bool empty_stays_empty =
        provably(is_at_most(axis.pad_begin + axis.pad_end, (axis.filter - 1) * axis.dilation));
    if (!empty_stays_empty) fits = fits * is_less(0, axis.input);
  }
  return fits;
}

std::vector<Choice> hopper_choices(const Emitter& emitter, const Product& product) {
  const Epilogue& epilogue = product.epilogue;
  const auto result_bytes = static_cast<int>(size_of(epilogue.output().operand.dtype));
  const bool backwards = emitter.choose_backwards();
  return choices_by_size(
      emitter, product.matrices() * product.rows, epilogue.output().operand.dtype, product.signature(),
      [&](std::int64_t rows, const SizeAt& size_at) {
        const std::int64_t patches =
            size_at(patches_of(product)) * rows / std::max<std::int64_t>(size_at(product.rows), 1);
        const GemmShape shape{
            .rows = rows,
            .columns = all_columns(product).value(),
            .channels = product.channels.value() * static_cast<std::int64_t>(size_of(product.unit())) / 2,
            .taps = product.taps(),
            .group_columns = product.is_convolution && product.inner.count != 1 ? product.columns.value() : 0,
            .matrix_rows = product.is_batched() ? std::max<std::int64_t>(size_at(product.rows), 1) : 0,
            .has_fixed_matrix_rows = product.rows.is_constant(),
            .result_bytes = result_bytes,
            .plain_output = epilogue.output().is_plain() && (result_bytes > 1 || product.has_quads),
            .may_split = !product.has_padded_filters,
            .has_residual = epilogue.stageable() != nullptr,
            .epilogue_cost = epilogue.cost(),
            .has_weights_in_rows = product.has_weights_in_rows,
            .pairs_columns = epilogue.pairs_columns(),
            .part_columns = epilogue.part_columns(),
            .patches = can_walk_patches(product) ? std::max<std::int64_t>(patches, 1) : 0,
            .filter_width = static_cast<int>(product.spatial[0].filter),
            .filter_height = static_cast<int>(product.spatial[1].filter)};
        Options options;
        for (const GemmConfig& config : hopper_configs(shape, emitter.target)) {
          options.push_back({to_string(config), [&, shape, config] {
                               return make_kernel(emitter, product, shape, config, backwards);
                             }});
        }
        return options;
      });
}

}  // namespace ingot::cuda
