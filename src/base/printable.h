#pragma once

#include <string>
#include <string_view>

namespace ingot {

// Text from a file, made safe for a terminal or a log: control characters, and bytes that are not UTF-8, are
// written as in "\x1b".
std::string printable(std::string_view text);
// The same for a message, which keeps its line breaks.
std::string printable_lines(std::string_view text);

}  // namespace ingot
