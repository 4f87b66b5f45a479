// The quantisers that NVIDIA's Model Optimizer writes, and TensorRT's parser reads.
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/windows.h"

namespace ingot::onnx {
namespace {

// The attribute is ONNX's number of a type.
int type_number(DType dtype) { return static_cast<int>(dtype); }

// A scale that is a bare exponent, or a float of 8 bits, says nothing of the type of the result.
DType scaled_type(Value scale) { return bit_width(scale.dtype()) > 8 ? scale.dtype() : DType::f32; }

Values quantizer_inputs(Call& call) {
  const Value scale = call.input(1);
  return {call.input(0), cast(scale, scaled_type(scale)), call.optional_input(2)};
}

template <DType to>
Results lower_fixed_quantize(Call& call) {
  call.ignore("trt_high_precision_dtype");
  return call.delegate("QuantizeLinear", quantizer_inputs(call),
                       {{"output_dtype", type_number(call.dtype("output_dtype", to))}});
}

Results lower_trt_quantize(Call& call) { return call.delegate("QuantizeLinear", quantizer_inputs(call)); }

Results lower_trt_dequantize(Call& call) {
  call.ignore("trt_high_precision_dtype");
  return call.delegate("DequantizeLinear", quantizer_inputs(call));
}

// How many elements along each axis share a scale.
Dims block_sizes_of(Call& call, Value x) {
  Dims sizes(x.rank(), 1);
  if (!call.has("block_shape")) {
    sizes.at(call.axis(x.rank(), -1)) = per_axis(call, "block_size", 1, 1).front();
    return sizes;
  }
  const Sizes given = per_axis(call, "block_shape", x.rank(), -1);
  for (int axis = 0; axis < x.rank(); ++axis) sizes[axis] = given[axis] > 0 ? Dim(given[axis]) : x.dim(axis);
  return sizes;
}

// Each axis becomes two: the block, and the place within it.
Value in_blocks(Value x, const Dims& sizes) {
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim count = floor_div(x.dim(axis), sizes[axis]);
    x.graph().require(is_equal(count * sizes[axis], x.dim(axis)),
                      "an axis of {} elements has no whole blocks of {}", {x.dim(axis), sizes[axis]});
    shape.insert(shape.end(), {count, sizes[axis]});
  }
  return reshape(x, shape);
}

Value rounded_to(Call& call, Value x, DType to) {
  // An exponent is rounded up, so that the largest element of its block still fits.
  if (to == DType::f8e8m0) return call.apply("Cast", {x}, {{"to", type_number(to)}, {"round_mode", "up"}});
  if (bit_width(to) > 8) return cast(x, to);
  return call.apply("QuantizeLinear", {x, scalar_like(x, 1)}, {{"output_dtype", type_number(to)}});
}

struct BlockQuantized {
  Value values;
  Value scales;  // One for each block, as multiples of the tensor's own scale.
  Value restored;
};

BlockQuantized quantize_blocks(Call& call, Value x, Value own_scale, DType to, DType scale_type) {
  const Value blocks = in_blocks(cast(x, DType::f32), block_sizes_of(call, x));
  std::vector<int> within;
  Dims counts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    counts.push_back(blocks.dim(2 * axis));
    within.push_back(2 * axis + 1);
  }
  const double largest = is_float(to) ? largest_finite(to) : static_cast<double>(highest_integer(to));
  const Value unit = own_scale ? cast(as_scalar(own_scale), DType::f32) : scalar_like(blocks, 1);
  const Value scales = rounded_to(
      call, reduce(ScalarOp::reduce_max, unary(ScalarOp::abs, blocks), within) / largest / unit, scale_type);
  const Value step = cast(scales, DType::f32) * unit;
  const Value values = rounded_to(call, where(equal(step, 0), 0, blocks / step), to);
  return {reshape(values, x.shape()), reshape(scales, counts),
          reshape(cast(values, DType::f32) * step, x.shape())};
}

template <DType to, DType scale_type>
Results lower_block_dynamic_quantize(Call& call) {
  const BlockQuantized y =
      quantize_blocks(call, call.input_of_min_rank(0, 1), call.optional_input(1),
                      call.dtype("output_dtype", to), call.dtype("scale_type", scale_type));
  return {y.values, y.scales};
}

// It stands for weights in NVFP4, before the exporter has stored them so.
Results lower_fp4_round_trip(Call& call) {
  const Value x = call.input_of_min_rank(0, 1);
  const Value largest =
      reduce(ScalarOp::reduce_max, unary(ScalarOp::abs, cast(x, DType::f32)), axis_range(0, x.rank()));
  const Value own_scale = where(equal(largest, 0), 1,
                                largest / (largest_finite(DType::f4e2m1) * largest_finite(DType::f8e4m3fn)));
  return cast(quantize_blocks(call, x, own_scale, DType::f4e2m1, DType::f8e4m3fn).restored, x.dtype());
}

// Gives the scales the shape that `in_blocks` gives the tensor, with one element in each block.
std::pair<Value, Value> blocks_and_scales(Call& call) {
  const Value x = call.input(0);
  const Value scales = cast(call.input_of_rank(1, x.rank()), DType::f32);
  return {in_blocks(cast(x, DType::f32), block_sizes_of(call, x)), in_blocks(scales, Dims(x.rank(), 1))};
}

Results lower_block_quantize(Call& call) {
  const auto [blocks, scales] = blocks_and_scales(call);
  return reshape(rounded_to(call, blocks / scales, call.dtype("output_dtype")), call.input(0).shape());
}

Results lower_block_dequantize(Call& call) {
  const auto [blocks, scales] = blocks_and_scales(call);
  return reshape(cast(blocks * scales, call.dtype("output_dtype", scaled_type(call.input(1)))),
                 call.input(0).shape());
}

}  // namespace

Operators modelopt_operators() {
  return {
      {"trt.DequantizeLinear", lower_trt_dequantize},
      {"trt.QuantizeLinear", lower_trt_quantize},
      {"trt.TRT_BlockDequantize", lower_block_dequantize},
      {"trt.TRT_BlockQuantize", lower_block_quantize},
      {"trt.TRT_DynamicQuantize", lower_block_dynamic_quantize<DType::f4e2m1, DType::f8e4m3fn>},
      {"trt.TRT_FP4DynamicQuantize", lower_block_dynamic_quantize<DType::f4e2m1, DType::f8e4m3fn>},
      {"trt.TRT_FP4QDQ", lower_fp4_round_trip},
      {"trt.TRT_FP8DequantizeLinear", lower_trt_dequantize},
      {"trt.TRT_FP8QuantizeLinear", lower_fixed_quantize<DType::f8e4m3fn>},
      {"trt.TRT_INT4DequantizeLinear", lower_trt_dequantize},
      {"trt.TRT_INT4QuantizeLinear", lower_fixed_quantize<DType::i4>},
      {"trt.TRT_MXFP8DequantizeLinear", lower_trt_dequantize},
      {"trt.TRT_MXFP8DynamicQuantize", lower_block_dynamic_quantize<DType::f8e4m3fn, DType::f8e8m0>},
      {"trt.TRT_MXFP8QuantizeLinear", lower_fixed_quantize<DType::f8e4m3fn>},
  };
}

}  // namespace ingot::onnx
