#include "files/folder.h"

#include <algorithm>

namespace ingot::cli {

bool has_extension(const std::filesystem::path& path, std::initializer_list<std::string_view> extensions) {
  std::string own = path.extension().string();
  std::ranges::transform(own, own.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return std::ranges::count(extensions, own) > 0;
}

Paths visible_files_under(const std::filesystem::path& folder) {
  Paths paths;
  for (std::filesystem::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      paths.push_back(entry->path());
    }
  }
  std::ranges::sort(paths);
  return paths;
}

bool is_named_as_picture(const std::filesystem::path& path) {
  return has_extension(path, {".jpg", ".jpeg", ".png"});
}

bool is_named_as_tensors(const std::filesystem::path& path) {
  return has_extension(path, {".npy", ".npz", ".pb", ".safetensors"});
}

}  // namespace ingot::cli
