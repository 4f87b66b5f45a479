#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

#include "generate/errors.h"
#include "ingot/tensor.h"

namespace ingot::generate {

inline Tensor zeros_of(DType dtype, Shape shape) {
  Tensor tensor = Tensor::allocate(dtype, std::move(shape));
  tensor.location = Location::host;
  std::fill_n(tensor.as<std::byte>(), tensor.bytes(), std::byte{0});
  return tensor;
}

// Exporters write ids and masks as either i32 or i64.
inline Tensor integers_of(DType dtype, Shape shape, std::span<const std::int64_t> values) {
  if (dtype != DType::i32 && dtype != DType::i64) refuse(Code::bad_type, "ids and masks must be i32 or i64");
  Tensor tensor = zeros_of(dtype, std::move(shape));
  if (dtype == DType::i64) std::ranges::copy(values, tensor.as<std::int64_t>());
  if (dtype == DType::i32)
    std::ranges::transform(values, tensor.as<std::int32_t>(),
                           [](std::int64_t id) { return static_cast<std::int32_t>(id); });
  return tensor;
}

}  // namespace ingot::generate
