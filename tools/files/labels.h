// The names of a classifier's classes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::cli {

// One on each line, without the space around it. Blank lines do not count.
std::vector<std::string> read_labels(std::string_view bytes);

}  // namespace ingot::cli
