#pragma once

#include <filesystem>
#include <vector>

namespace ingot {

// The files in a folder and below it. What vanishes meanwhile, or cannot be read, is left out.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder);

}  // namespace ingot
