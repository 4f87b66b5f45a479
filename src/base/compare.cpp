#include "base/compare.h"

#include <cmath>
#include <limits>

namespace ingot {

double relative_difference(const Array& actual, const Array& expected) {
  constexpr double kInfinite = std::numeric_limits<double>::infinity();
  if (actual.shape != expected.shape) return kInfinite;
  const std::vector<double> got = actual.reals();
  const std::vector<double> wanted = expected.reals();
  double difference = 0;
  double norm = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (std::isfinite(got[i]) && std::isfinite(wanted[i])) {
      difference += (got[i] - wanted[i]) * (got[i] - wanted[i]);
      norm += wanted[i] * wanted[i];
    } else if (got[i] != wanted[i] && !(std::isnan(got[i]) && std::isnan(wanted[i]))) {
      return kInfinite;
    }
  }
  return std::sqrt(norm == 0 ? difference : difference / norm);
}

}  // namespace ingot
