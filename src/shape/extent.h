#pragma once

#include <algorithm>

#include "shape/dim.h"

namespace ingot {

// The largest product that a shape's other sizes may have beside its constant ones, if it is to have at most
// that many elements; 0 if it has too many already. An empty axis counts as 1, since strides multiply the
// rest.
inline std::int64_t room_left_by(std::span<const Dim> shape, std::int64_t most_elements) {
  std::int64_t room = most_elements;
  for (const Dim& size : shape) {
    if (size.is_constant()) room /= std::max<std::int64_t>(size.value(), 1);
  }
  return room;
}

}  // namespace ingot
