#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace ingot::cli {

using Paths = std::vector<std::filesystem::path>;

// Sorted, at any depth, and without hidden files or what lies in hidden folders.
Paths visible_files_under(const std::filesystem::path& folder);

// By its extension, in any case.
bool has_extension(const std::filesystem::path& path, std::initializer_list<std::string_view> extensions);
bool is_named_as_picture(const std::filesystem::path& path);
bool is_named_as_tensors(const std::filesystem::path& path);

}  // namespace ingot::cli
