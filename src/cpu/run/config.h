// How a launch's config is encoded. It is a struct from launches.h, after the arrays that it refers to.
// Sizes and addresses change from run to run, so it holds their positions in the launch's own lists.
#pragma once

#include <cstdint>

namespace ingot::cpu {

constexpr std::size_t kConfigAlignment = 8;

struct SizeRef {
  std::int32_t index = -1;
};

struct SizeList {
  std::int32_t first = 0;
  std::int32_t count = 0;

  SizeRef operator[](int i) const { return {first + i}; }
};

struct AddressRef {
  std::int32_t index = -1;

  explicit operator bool() const { return index >= 0; }
};

template <class T>
struct List {
  std::int32_t byte_offset = 0;
  std::int32_t count = 0;
};

// A strided tensor. An iota has no address, and starts at `iota_start`.
struct TensorRef {
  AddressRef address;
  SizeRef iota_start;
  SizeList strides;  // In elements.
};

}  // namespace ingot::cpu
