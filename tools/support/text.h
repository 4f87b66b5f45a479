#pragma once

#include <fmt/format.h>

#include "ingot/error.h"
#include "ingot/text.h"

namespace ingot::cli {

template <class... Arguments>
[[noreturn]] void fail(Code code, fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  throw Error(code, fmt::vformat(pattern, fmt::make_format_args(arguments...)));
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  return fmt::format("{}", fmt::join(items, separator));
}

// "[2, 3]"
template <class Range>
std::string bracketed(const Range& items) {
  return "[" + cli::join(items) + "]";
}

}  // namespace ingot::cli
