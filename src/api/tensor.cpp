#include "ingot/tensor.h"

#include "base/array.h"
#include "base/math.h"
#include "runtime/shapes.h"

namespace ingot {

std::int64_t TensorView::count() const { return product(shape); }

std::size_t TensorView::bytes() const { return runtime::bytes_of(dtype, shape); }

Tensor Tensor::allocate(DType dtype, Shape shape) {
  const auto bytes = static_cast<std::int64_t>(runtime::bytes_of(dtype, shape));
  const Array memory = Array::allocate(DType::u8, {bytes});
  return {{memory.data, dtype, std::move(shape), Location::host}, memory.owner};
}

}  // namespace ingot
