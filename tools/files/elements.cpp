#include "files/elements.h"

#include <algorithm>

#include "support/text.h"

namespace ingot::cli {

Tensor tensor_from(std::string_view bytes, DType dtype, const Shape& shape) {
  constexpr std::size_t kMostAxes = 32;
  if (shape.size() > kMostAxes)
    fail(Code::unsupported, "the array has {} axes; the limit is {}", shape.size(), kMostAxes);
  if (TensorView(nullptr, dtype, shape).bytes() > bytes.size())
    fail(Code::io, "the array is damaged or cut short; save it again");
  Tensor tensor = Tensor::allocate(dtype, shape);
  std::copy_n(bytes.begin(), tensor.bytes(), tensor.as<char>());
  // Kernels take a bool to be 0 or 1.
  if (dtype == DType::boolean)
    std::ranges::replace_if(elements_of<std::uint8_t>(tensor), [](std::uint8_t x) { return x > 1; }, 1);
  return tensor;
}

}  // namespace ingot::cli
