#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::cli {

struct ZipMember {
  std::string name;
  std::string bytes;
};

bool is_zip(std::string_view bytes);
// Without folders, and without the notes that macOS adds.
std::vector<ZipMember> read_zip(std::string_view bytes);
// Nothing is compressed, as in numpy.savez.
std::string write_zip(const std::vector<ZipMember>& members);

}  // namespace ingot::cli
