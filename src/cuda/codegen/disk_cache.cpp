#include "cuda/codegen/disk_cache.h"

#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <atomic>
#include <fstream>
#include <iterator>

#include "base/text.h"

namespace ingot::cuda {

std::string digest(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

DiskCache::DiskCache(const std::filesystem::path& folder, std::string_view kind)
    : folder_(folder.empty() ? folder : folder / kind) {}

// A file is a line with the digest of its key and value, and then the value.
std::optional<std::string> DiskCache::find(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(folder_ / key, ignored)) return std::nullopt;
  std::ifstream file(folder_ / key, std::ios::binary);
  std::string expected;
  if (!std::getline(file, expected)) return std::nullopt;
  std::string value(std::istreambuf_iterator<char>(file), {});
  return digest(key + value) == expected ? std::optional(std::move(value)) : std::nullopt;
}

void DiskCache::keep(const std::string& key, std::string_view value) const {
  if (folder_.empty()) return;
  static std::atomic<int> serial = 0;
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  const std::filesystem::path partial = folder_ / fmt::format("{}.{}.{}", key, getpid(), serial++);
  std::ofstream file(partial, std::ios::binary);
  file << digest(key + std::string(value)) << '\n' << value;
  file.close();
  if (file) std::filesystem::rename(partial, folder_ / key, ignored);
  std::filesystem::remove(partial, ignored);
}

}  // namespace ingot::cuda
