// As much of the zip format as NumPy uses.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace ingot::cli {

struct ZipMember {
  std::string name;
  std::vector<std::byte> bytes;
};

bool is_zip(std::span<const std::byte> bytes);
// Members may be stored or deflated.
std::vector<ZipMember> read_zip(std::span<const std::byte> archive);
// Stored, up to 4 GiB in all.
std::vector<std::byte> write_zip(const std::vector<ZipMember>& members);

}  // namespace ingot::cli
