#include "ingot/tensor.h"

#include <algorithm>
#include <numeric>

#include "base/array.h"
#include "base/error.h"
#include "base/math.h"
#include "ingot/convert.h"
#include "runtime/shapes.h"

namespace ingot {
namespace {

Array host_array(const TensorView& tensor) {
  if (tensor.location == Location::device) fail(Code::bad_argument, "the tensor must be on the host");
  return Array::borrow(tensor.dtype, tensor.shape, tensor.data, nullptr);
}

Tensor copy_as(const Array& elements, DType dtype) {
  Tensor copy = Tensor::allocate(dtype, elements.shape);
  copy_elements(elements, host_array(copy));
  return copy;
}

}  // namespace

Tensor converted(const TensorView& tensor, DType to) { return copy_as(host_array(tensor), to); }

Tensor transposed(const TensorView& tensor, const std::vector<int>& order) {
  std::vector<int> axes(tensor.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(order, axes))
    fail(Code::bad_argument, "{} is no order of {} axes", bracketed(order), axes.size());
  return copy_as(host_array(tensor).transposed(order), tensor.dtype);
}

std::int64_t TensorView::count() const { return product(shape); }

std::size_t TensorView::bytes() const { return runtime::bytes_of(dtype, shape); }

Tensor Tensor::allocate(DType dtype, Shape shape) {
  const auto bytes = static_cast<std::int64_t>(runtime::bytes_of(dtype, shape));
  const Array memory = Array::allocate(DType::u8, {bytes});
  return {{memory.data, dtype, std::move(shape), Location::host}, memory.owner};
}

}  // namespace ingot
