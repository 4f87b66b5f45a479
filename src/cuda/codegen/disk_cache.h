#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace ingot::cuda {

// 32 hexadecimal digits.
std::string digest(std::string_view text);

// Small results kept between builds, by the digest of what they came from. Processes may share it. Whatever
// goes wrong with it, a full disk or a damaged file, is only a miss.
class DiskCache {
 public:
  // An empty folder keeps nothing.
  DiskCache(const std::filesystem::path& folder, std::string_view kind);

  std::optional<std::string> find(const std::string& key) const;
  void keep(const std::string& key, std::string_view value) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace ingot::cuda
