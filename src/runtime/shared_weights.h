// The weights that loaded plans offer to those that are loaded after them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace ingot::runtime {

class Resources;

struct WeightKey {
  const Resources* resources;
  std::uint64_t checksum;
  std::uint64_t bytes;

  auto operator<=>(const WeightKey&) const = default;
};

// Both are safe from any thread. An offer lasts as long as the owner of its pointer.
void offer_weight(const WeightKey& key, const std::shared_ptr<std::byte>& weight);
// Null if there is none.
std::shared_ptr<std::byte> borrow_weight(const WeightKey& key);

}  // namespace ingot::runtime
