// The names of a classifier's classes.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace ingot::cli {

// One on each line, without the space around it. Blank lines do not count.
std::vector<std::string> read_labels(std::span<const std::byte> bytes);

}  // namespace ingot::cli
