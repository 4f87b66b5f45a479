#include "shape/hints.h"

#include <algorithm>

namespace ingot {

const SizeHint& hint_of(const Symbol& symbol, std::size_t profile) {
  return symbol.hints[std::min(profile, symbol.hints.size() - 1)];
}

std::size_t count_profiles(const Dim& size) {
  std::size_t profiles = 1;
  size.for_each_symbol([&](const Symbol& symbol) { profiles = std::max(profiles, symbol.hints.size()); });
  return profiles;
}

std::int64_t value_at(const Dim& size, std::size_t profile, std::int64_t SizeHint::* point) {
  return size.evaluate([&](const Symbol& symbol) { return hint_of(symbol, profile).*point; });
}

SizeHint hint_of(const Dim& size, std::size_t profile) {
  const std::int64_t opt = std::max<std::int64_t>(value_at(size, profile, &SizeHint::opt), 0);
  return {std::clamp<std::int64_t>(value_at(size, profile, &SizeHint::min), 0, opt), opt,
          std::max(value_at(size, profile, &SizeHint::max), opt)};
}

}  // namespace ingot
