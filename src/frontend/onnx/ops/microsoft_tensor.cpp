// Plain functions of tensors in ONNX Runtime's domain. Most were there before ONNX had them.
#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {
namespace {

Values all_inputs(Call& call) {
  Values inputs;
  for (int i = 0; i < call.input_count(); ++i) inputs.push_back(call.optional_input(i));
  return inputs;
}

Results lower_microsoft_gather_nd(Call& call) { return call.delegate("GatherND", call.inputs()); }
Results lower_microsoft_pad(Call& call) { return call.delegate("Pad", all_inputs(call)); }
Results lower_microsoft_trilu(Call& call) { return call.delegate("Trilu", all_inputs(call)); }
Results lower_transpose_matmul(Call& call) {
  return call.delegate("com.microsoft.FusedMatMul", call.inputs());
}
Results lower_microsoft_linear_attention(Call& call) {
  if (call.integer("state_window", 0) != 0) fail(Code::unsupported, "it cannot keep a window of states");
  return call.delegate("LinearAttention", all_inputs(call));
}
Results lower_microsoft_causal_conv(Call& call) {
  for (const char* extension : {"state_window", "channels_last"}) {
    if (call.integer(extension, 0) != 0)
      fail(Code::unsupported, "its attribute '{}' is supported only as 0", extension);
  }
  call.ignore("ndim");  // The rank tells it.
  return call.delegate("CausalConvWithState", all_inputs(call));
}
Results lower_matmul_integer_16(Call& call) {
  const bool is_unsigned = call.input(0).dtype() == DType::u16 && call.input(1).dtype() == DType::u16;
  return cast(matmul(cast(call.input(0), DType::i32), cast(call.input(1), DType::i32)),
              is_unsigned ? DType::u32 : DType::i32);
}

Results lower_microsoft_grid_sample(Call& call) {
  const std::string_view mode = call.choice("mode", {"bilinear", "nearest", "bicubic"});
  return call.delegate("GridSample", call.inputs(),
                       {{"mode", std::string(mode.substr(mode.starts_with("bi") ? 2 : 0))}});
}

Results lower_microsoft_range(Call& call) {
  const Value start = as_scalar(call.input(0));
  return call.apply("Range", {start, as_scalar(call.input(1)),
                              call.has_input(2) ? as_scalar(call.input(2)) : scalar_like(start, 1)});
}

Results lower_expand_dims(Call& call) {
  return unsqueeze(call.input(0), normalize_axis(call.constant_integer(1), call.input(0).rank() + 1));
}

Results lower_torch_embedding(Call& call) {
  call.ignore_input(2);  // These two are for gradients.
  call.ignore_input(3);
  return call.apply("Gather", {call.input(0), call.input(1)});
}

Results lower_unfold_tensor(Call& call) {
  const Value x = call.input_of_min_rank(0, 1);
  const int axis = normalize_axis(call.integer("dim", -1), x.rank());
  const std::int64_t size = call.integer("size");
  const std::int64_t step = call.integer("step", 1);
  if (size < 0 || step <= 0) fail(Code::bad_model, "it cannot take slices of {} in steps of {}", size, step);
  call.graph().require(is_at_most(size, x.dim(axis)), "an axis of {} elements is too short", {x.dim(axis)});
  const Dims shape = {floor_div(x.dim(axis) - size, step) + 1, size};
  const Value index =
      coordinate(call.graph(), shape, 0) * static_cast<double>(step) + coordinate(call.graph(), shape, 1);
  return move_axis(take(x, axis, index), axis + 1, -1);
}

// TensorFlow's. A box is [top, left, bottom, right], from 0 at the first pixel to 1 at the last.
Results lower_crop_and_resize(Call& call) {
  Graph& graph = call.graph();
  const Value x = call.input_of_rank(0, 4);
  const Value boxes = to_float(expect_size(call.input_of_rank(1, 2), 1, 4, "a box"));
  const Value picture = align_at(
      checked_id(expect_size(call.input_of_rank(2, 1), 0, boxes.dim(0), "the list of pictures"), x.dim(0)), 0,
      4);
  const Dims crop = call.sizes(3);
  if (crop.size() != 2) fail(Code::bad_shape, "its crop must have a height and a width");
  const Dims shape = {boxes.dim(0), x.dim(1), crop[0], crop[1]};
  const auto last = [&](int axis) { return size_as(graph, x.dim(2 + axis) - 1, boxes.dtype()); };
  const auto place = [&](int axis) {
    const Value first = align_at(pick(boxes, 1, axis), 0, 4);
    const Value extent = align_at(pick(boxes, 1, axis + 2), 0, 4) - first;
    const Value steps = size_as(graph, crop[axis] - 1, boxes.dtype());
    const Value step = cast(align_at(iota(graph, crop[axis]), 2 + axis, 4), boxes.dtype());
    return where(greater(steps, 0), first * last(axis) + step * (extent * last(axis) / steps),
                 (first + extent / 2) * last(axis));
  };
  const Value row = place(0);
  const Value column = place(1);
  const auto at = [&](Value y, Value across) {
    return to_float(gather(x,
                           {picture, 1, cast(unary(ScalarOp::floor, y), DType::i32),
                            cast(unary(ScalarOp::floor, across), DType::i32)},
                           shape));
  };
  const auto between = [](Value low, Value high, Value position) {
    return low + (high - low) * (position - unary(ScalarOp::floor, position));
  };
  const auto along = [&](Value y) {
    return between(at(y, column), at(y, unary(ScalarOp::ceil, column)), column);
  };
  const Value sample = call.choice("mode", {"bilinear", "nearest"}) == "nearest"
                           ? at(row + 0.5, column + 0.5)
                           : between(along(row), along(unary(ScalarOp::ceil, row)), row);
  const auto is_within = [&](Value position, int axis) {
    return less_equal(-position, 0) & less_equal(position, last(axis));
  };
  return cast(where(is_within(row, 0) & is_within(column, 1), sample, call.real("extrapolation_value", 0)),
              x.dtype());
}

Results lower_distances(Call& call) {
  const Value gaps = unsqueeze(call.input_of_rank(0, 2), 1) - call.input_of_rank(1, 2);
  const Value squares = squeeze(reduce(ScalarOp::reduce_sum, square(gaps), {2}), 2);
  return call.choice("metric", {"sqeuclidean", "euclidean"}) == "euclidean" ? unary(ScalarOp::sqrt, squares)
                                                                            : squares;
}

template <bool conjugates>
Results lower_complex_mul(Call& call) {
  const Value a = call.input_of_min_rank(0, 1);
  const Value b = call.input_of_min_rank(1, 1);
  const auto part = [](Value x, int index) {
    return slice(expect_size(x, x.rank() - 1, 2, "the last axis"), x.rank() - 1, index, 1);
  };
  const Value imaginary = conjugates ? -part(b, 1) : part(b, 1);
  const Value real = part(a, 0) * part(b, 0) - part(a, 1) * imaginary;
  return concat({real, part(a, 0) * imaginary + part(a, 1) * part(b, 0)}, real.rank() - 1);
}

// Gauss-Jordan elimination with partial pivoting, unrolled, for the small matrices of geometry.
Results lower_inverse(Call& call) {
  constexpr std::int64_t kLargestInverse = 32;
  Graph& graph = call.graph();
  const Value given = call.input_of_min_rank(0, 2);
  const std::int64_t size = call.constant_size(given.dim(-1), "the size of its matrices");
  if (size > kLargestInverse)
    fail(Code::unsupported, "its matrices have {} rows; the limit is {}", size, kLargestInverse);
  const int rows = given.rank() - 2;
  const Value x = widen(expect_size(given, rows, size, "the rows of a square matrix"));
  const Value row = coordinate(graph, x.shape(), rows);
  const Value identity = cast(equal(row, coordinate(graph, x.shape(), rows + 1)), x.dtype());
  Value both = concat({x, broadcast_to(identity, x.shape())}, rows + 1);
  for (std::int64_t step = 0; step < size; ++step) {
    const auto here = static_cast<double>(step);
    const Value candidates = where(less(row, here), -1, unary(ScalarOp::abs, slice(both, rows + 1, step, 1)));
    const Value pivot = call.apply("ArgMax", {candidates}, {{"axis", rows}});
    const Value source = where(equal(row, here), pivot, where(equal(row, pivot), here, row));
    both = take_along(both, rows, broadcast_to(source, both.shape()));
    const Value column = slice(both, rows + 1, step, 1);
    const Value scaled = slice(both, rows, step, 1) / slice(column, rows, step, 1);
    both = where(equal(row, here), scaled, both - column * scaled);
  }
  return cast(slice(both, rows + 1, size, size), given.dtype());
}

}  // namespace

Operators microsoft_tensor_operators() {
  return {
      {"com.microsoft.CDist", lower_distances},
      {"com.microsoft.CausalConvWithState", lower_microsoft_causal_conv,
       "In one dimension, with the channels first."},
      {"com.microsoft.ComplexMul", lower_complex_mul<false>},
      {"com.microsoft.ComplexMulConj", lower_complex_mul<true>},
      {"com.microsoft.CropAndResize", lower_crop_and_resize},
      {"com.microsoft.ExpandDims", lower_expand_dims},
      {"com.microsoft.GatherND", lower_microsoft_gather_nd},
      {"com.microsoft.GridSample", lower_microsoft_grid_sample},
      {"com.microsoft.Inverse", lower_inverse, "Up to 32 rows."},
      {"com.microsoft.LinearAttention", lower_microsoft_linear_attention, "A loop over the tokens."},
      {"com.microsoft.MatMulInteger16", lower_matmul_integer_16},
      {"com.microsoft.Pad", lower_microsoft_pad},
      {"com.microsoft.Range", lower_microsoft_range},
      {"com.microsoft.TorchEmbedding", lower_torch_embedding},
      {"com.microsoft.TransposeMatMul", lower_transpose_matmul},
      {"com.microsoft.Trilu", lower_microsoft_trilu},
      {"com.microsoft.UnfoldTensor", lower_unfold_tensor},
  };
}

}  // namespace ingot::onnx
