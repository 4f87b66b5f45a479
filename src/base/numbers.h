#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ingot {

// "0.5,0.25" or "1/255", in any locale. Nothing, unless it is a list of finite numbers.
std::optional<std::vector<double>> read_numbers(const std::string& text);

}  // namespace ingot
