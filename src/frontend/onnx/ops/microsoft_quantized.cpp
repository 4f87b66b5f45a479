// ONNX Runtime's operators on codes. Each dequantises, computes in float and quantises again.
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/pooling.h"
#include "ir/ops/quantized.h"
#include "shape/layout.h"

namespace ingot::onnx {
namespace {

Value zero_point_at(Call& call, int index) {
  return call.has_input(index) ? as_scalar(call.input(index)) : Value();
}

// The codes at `first` are followed by their scale and their zero point.
Value real_input(Call& call, int first) {
  return dequantize(call.input(first), as_scalar(call.input(first + 1)), zero_point_at(call, first + 2));
}

// With the scale and zero point that begin at input `first`, to the type of input `like`.
Value quantized_result(Call& call, Value y, int first, int like = 0) {
  const DType to = call.input(like).dtype();
  if (to != DType::u8 && to != DType::i8) fail(Code::bad_type, "its codes must be u8 or i8, but are {}", to);
  return quantize(y, as_scalar(call.input(first)), zero_point_at(call, first + 1), to);
}

template <ScalarOp op>
Results lower_qlinear_binary(Call& call) {
  return quantized_result(call, binary(op, real_input(call, 0), real_input(call, 3)), 6);
}

Results lower_qlinear_sigmoid(Call& call) {
  return quantized_result(call, unary(ScalarOp::sigmoid, real_input(call, 0)), 3);
}

Results lower_qlinear_leaky_relu(Call& call) {
  const Value x = real_input(call, 0);
  return quantized_result(call, where(less(x, 0), x * call.real("alpha", 0.01), x), 3);
}

Results lower_qlinear_softmax(Call& call) {
  const Value x = real_input(call, 0);
  const int axis = call.axis(x.rank(), -1);
  const Value rows = call.integer("opset") < 13 ? merge_axes(x, axis, x.rank()) : x;
  return quantized_result(call, reshape(softmax(rows, axis), x.shape()), 3);
}

Results lower_qlinear_where(Call& call) {
  return quantized_result(call, select(call.input(0), real_input(call, 1), real_input(call, 4)), 7, 1);
}

Results lower_qlinear_concat(Call& call) {
  Values parts;
  for (int first = 2; first < call.input_count(); first += 3) parts.push_back(real_input(call, first));
  return quantized_result(call, concat(parts, call.axis(call.input(2).rank())), 0, 2);
}

Results lower_qlinear_average_pool(Call& call) {
  call.input_of_min_rank(0, 3);
  const int channels = call.flag("channels_last") ? -1 : 1;
  return quantized_result(
      call, move_axis(average_pool(call, move_axis(real_input(call, 0), channels, 1)), 1, channels), 3);
}

Results lower_qlinear_global_average_pool(Call& call) {
  const int rank = call.input_of_min_rank(0, 3).rank();
  const int first = call.flag("channels_last") ? 1 : 2;
  return quantized_result(call, mean(real_input(call, 0), axis_range(first, first + rank - 2)), 3);
}

Results lower_quantized_gemm(Call& call) {
  const auto matrix = [&](int index, std::string_view flag) {
    return transpose(call.input_of_rank(index, 2), call.flag(flag) ? AxisOrder{1, 0} : AxisOrder{0, 1});
  };
  Value sums = matmul(centered(matrix(0, "transA"), zero_point_at(call, 2)),
                      centered(matrix(3, "transB"), call.optional_input(5)));
  if (call.has_input(6)) sums = sums + call.input(6);
  const Value y = cast(sums, DType::f32) * (as_scalar(call.input(1)) * call.input(4) * call.real("alpha", 1));
  return call.has_input(7) ? quantized_result(call, y, 7, call.has_input(8) ? 8 : 0) : y;
}

}  // namespace

Operators microsoft_quantized_operators() {
  return {
      {"com.microsoft.QGemm", lower_quantized_gemm},
      {"com.microsoft.QLinearAdd", lower_qlinear_binary<ScalarOp::add>},
      {"com.microsoft.QLinearAveragePool", lower_qlinear_average_pool},
      {"com.microsoft.QLinearConcat", lower_qlinear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", lower_qlinear_global_average_pool},
      {"com.microsoft.QLinearLeakyRelu", lower_qlinear_leaky_relu},
      {"com.microsoft.QLinearMul", lower_qlinear_binary<ScalarOp::mul>},
      {"com.microsoft.QLinearSigmoid", lower_qlinear_sigmoid},
      {"com.microsoft.QLinearSoftmax", lower_qlinear_softmax},
      {"com.microsoft.QLinearWhere", lower_qlinear_where},
  };
}

}  // namespace ingot::onnx
