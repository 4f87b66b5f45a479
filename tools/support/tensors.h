#pragma once

#include <span>
#include <string_view>

#include "ingot/convert.h"
#include "ingot/options.h"

namespace ingot::cli {

inline bool is_floating(DType dtype) { return dtype == DType::bf16 || to_string(dtype).starts_with('f'); }

template <class Element>
std::span<Element> elements_of(const TensorView& tensor) {
  return {tensor.as<Element>(), static_cast<std::size_t>(tensor.count())};
}

inline std::string_view text_of(const Bytes& bytes) {
  return {static_cast<const char*>(bytes.data), bytes.size};
}

}  // namespace ingot::cli
