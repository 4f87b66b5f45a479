#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

namespace ingot {

// Bytes that stay in place while `owner` lives. Without one, they last only as long as the current call.
struct Image {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
  bool is_file = false;  // Mapped from one, so its pages can be dropped and will come back.
};

Image map_file(const std::filesystem::path& path);

}  // namespace ingot
