#pragma once

#include <cstddef>

namespace ingot::cli {

// In seconds.
struct Timing {
  std::size_t runs = 0;
  double min = 0;
  double median = 0;
  double p99 = 0;
};

}  // namespace ingot::cli
