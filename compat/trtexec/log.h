// Lines in the form that scripts parse.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "ingot/error.h"

namespace ingot::trtexec {

// `severity` is V, I, W or E. The last two go to stderr.
void log(char severity, std::string_view message);

template <class... Values>
void inform(fmt::format_string<Values...> pattern, Values&&... values) {
  log('I', fmt::format(pattern, std::forward<Values>(values)...));
}

template <class... Values>
void warn(fmt::format_string<Values...> pattern, Values&&... values) {
  log('W', fmt::format(pattern, std::forward<Values>(values)...));
}

template <class... Values>
[[noreturn]] void refuse(fmt::format_string<Values...> pattern, Values&&... values) {
  throw Error(Code::bad_argument, fmt::format(pattern, std::forward<Values>(values)...));
}

}  // namespace ingot::trtexec
