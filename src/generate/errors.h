#pragma once

#include <fmt/core.h>

#include <utility>

#include "ingot/error.h"

namespace ingot::generate {

template <class... Arguments>
[[noreturn]] void refuse(Code code, fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw Error(code, fmt::format(message, std::forward<Arguments>(arguments)...));
}

}  // namespace ingot::generate
