// Amounts of memory as people write them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace ingot::runtime {

// "4096", "512MiB", "1.5G", "200 MB", or "25%" of `whole`. KB, MB and GB are powers of 1,000; KiB and a
// bare K are powers of 1,024. Empty text is 0.
std::size_t parse_byte_size(std::string_view text, std::size_t whole);

// "312 B", "1.5 MiB"
std::string format_byte_size(std::size_t bytes);

// The same amount rounded up, in a form that parse_byte_size reads: "97MiB".
std::string format_limit(std::size_t bytes);

}  // namespace ingot::runtime
