// Matrix products.
#include <cmath>

#include "import/onnx/ops/idioms.h"

namespace ingot::onnx {
namespace {

Value scaled(Value x, double factor) {
  if (factor == 1) return x;
  return (is_float(x.dtype()) || factor == std::trunc(factor) ? x : cast(x, DType::f64)) * factor;
}

Value transposed_if(bool condition, Value x) {
  return condition ? move_axis(x, x.rank() - 1, x.rank() - 2) : x;
}

Results lower_gemm(Call& call) {
  const Value a = transposed_if(call.flag("transA"), call.input_of_min_rank(0, 2));
  const Value b = transposed_if(call.flag("transB"), call.input_of_min_rank(1, 2));
  const Value product = scaled(matmul(a, b), call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  const Value c = call.optional_input(2);
  call.ignore("broadcast");
  if (!c || beta == 0) return cast(product, a.dtype());
  const Value addend = scaled(c, beta);
  const DType dtype = product.dtype() == addend.dtype() ? product.dtype() : DType::f64;
  return cast(cast(product, dtype) + broadcast_to(cast(addend, dtype), product.shape()), a.dtype());
}

Results lower_fused_matmul(Call& call) {
  const auto operand = [&](int index, std::string_view transposed, std::string_view batch_transposed) {
    Value x = call.input(index);
    if (call.flag(batch_transposed) && x.rank() > 2) x = move_axis(x, 0, x.rank() - 2);
    return transposed_if(call.flag(transposed) && x.rank() > 1, x);
  };
  const Value a = operand(0, "transA", "transBatchA");
  return scaled(matmul(a, operand(1, "transB", "transBatchB")), call.real("alpha", 1));
}

}  // namespace

Operators product_operators() {
  return {
      {"Gemm", lower_gemm},
      {"MatMul", [](Call& call) -> Results { return matmul(call.input(0), call.input(1)); }},
      {"com.microsoft.FusedMatMul", lower_fused_matmul},
  };
}

}  // namespace ingot::onnx
