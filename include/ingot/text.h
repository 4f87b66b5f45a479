// For programs that show what Ingot tells them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "ingot/export.h"

namespace ingot {

// A model's names may hold any bytes. This makes them safe for a terminal or a log: control characters, and
// bytes that are not UTF-8, are written as in "\x1b".
INGOT_API std::string printable(std::string_view text);
// The same for a message, which keeps its line breaks.
INGOT_API std::string printable_lines(std::string_view text);

// "312 B", "1.5 MiB"
INGOT_API std::string format_bytes(std::size_t bytes);

}  // namespace ingot
