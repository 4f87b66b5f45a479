#include "base/folder.h"

#include <dirent.h>

#include <memory>
#include <string_view>

namespace ingot {

// libstdc++'s iterators over a folder end the process when an allocation fails.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  for (std::vector pending = {folder}; !pending.empty();) {
    const std::filesystem::path parent = std::move(pending.back());
    pending.pop_back();
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(parent.c_str()), closedir);
    if (!listing) continue;
    while (const dirent* entry = readdir(listing.get())) {
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      std::filesystem::path path = parent / name;
      std::error_code gone;
      (is_directory(symlink_status(path, gone)) ? pending : files).push_back(std::move(path));
    }
  }
  return files;
}

}  // namespace ingot
