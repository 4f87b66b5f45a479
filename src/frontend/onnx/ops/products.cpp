// Matrix products and determinants.
#include <cmath>

#include "frontend/onnx/ops/idioms.h"
#include "ir/nested.h"

namespace ingot::onnx {
namespace {

Value scaled(Value x, double factor) {
  if (factor == 1) return x;
  return (is_float(x.dtype()) || factor == std::trunc(factor) ? x : cast(x, DType::f64)) * factor;
}

Value transposed_if(bool condition, Value x) {
  return condition && x.rank() > 1 ? move_axis(x, x.rank() - 1, x.rank() - 2) : x;
}

Results lower_gemm(Call& call) {
  const Value a = transposed_if(call.flag("transA"), call.input(0));
  const Value b = transposed_if(call.flag("transB"), call.input_of_rank(1, 2));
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
    return transposed_if(call.flag(transposed), x);
  };
  const Value a = operand(0, "transA", "transBatchA");
  return scaled(matmul(a, operand(1, "transB", "transBatchB")), call.real("alpha", 1));
}

// One region that reads only the selected weights, so the work does not grow with the number of groups.
Results lower_grouped_matmul(Call& call) {
  const Value x = call.input_of_rank(0, 2);
  const Value weights = transposed_if(!call.flag("transB"), call.input_of_rank(1, 3));
  const Value groups = expect_size(call.input_of_rank(2, 2), 0, x.dim(0), "the list of groups");
  const Value row =
      reshape(expect_size(x, 1, weights.dim(2), "the inner axis"), {x.dim(0), 1, 1, weights.dim(2)});
  const Value y = squeeze(reduce(ScalarOp::reduce_sum, widen(row) * widen(look_up(weights, groups)), {3}), 3);
  return cast(call.has_input(3) ? y + widen(look_up(call.input_of_rank(3, 2), groups)) : y, x.dtype());
}

// Gaussian elimination with partial pivoting, one column at a time.
Results lower_det(Call& call) {
  const Value x = call.input_of_min_rank(0, 2);
  const Dims batch = sizes_of(x, 0, x.rank() - 2);
  const Value matrices =
      merge_axes(widen(expect_size(x, -2, x.dim(-1), "a square matrix's height")), 0, x.rank() - 2);

  LoopBuilder loop(call.graph(), x.dim(-1));
  const Value a = loop.carry(matrices);
  const Value determinant = loop.carry(full(call.graph(), {product(batch), 1, 1}, matrices.dtype(), 1));
  const auto column = [&](Value matrix) { return slice(matrix, 2, loop.iteration(), 1); };
  const Value k = dim_scalar(loop.body(), loop.iteration());
  const Value row = coordinate(loop.body(), a.shape(), 1);
  const Value magnitude = where(less(row, k), -1, unary(ScalarOp::abs, column(a)));
  const Value best =
      first_true(equal(magnitude, reduce(ScalarOp::reduce_max, magnitude, {1})) | is_nan(magnitude), 1);
  const Value order = where(equal(row, k), best, where(equal(row, best), k, row));
  const Value swapped = take_along(a, 1, broadcast_to(order, a.shape()));
  const Value pivot_row = slice(swapped, 1, loop.iteration(), 1);
  const Value pivot = column(pivot_row);
  const Value factor = where(less_equal(row, k) | equal(pivot, 0), 0, column(swapped) / pivot);
  const Values last =
      loop.finish({swapped - factor * pivot_row, determinant * where(equal(best, k), pivot, -pivot)}, {});
  return cast(reshape(last[1], batch), x.dtype());
}

}  // namespace

Operators product_operators() {
  return {
      {"Det", lower_det},
      {"Gemm", lower_gemm},
      {"GroupedMatMul", lower_grouped_matmul},
      {"MatMul", [](Call& call) -> Results { return matmul(call.input(0), call.input(1)); }},
      {"com.microsoft.FusedMatMul", lower_fused_matmul},
  };
}

}  // namespace ingot::onnx
